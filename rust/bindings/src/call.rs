//! Calls into the core: without the GIL, open to Ctrl-C, and with errors turned into Python's.

use std::cell::Cell;
use std::path::Path;

use knnrs_core::{Error, parallel};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;

pyo3::import_exception!(knnrs.errors, CorruptFileError);
pyo3::import_exception!(knnrs.errors, IndexFileError);
pyo3::import_exception!(knnrs.errors, NewerVersionError);
pyo3::import_exception!(knnrs.errors, TruncatedFileError);

thread_local! {
    /// What a signal handler raised while the core was working.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> knnrs_core::Result<T> + Send) -> PyResult<T> {
    run(py, work).map_err(to_python)
}

/// [`detached`] for work on a file, whose name then stands in any error.
pub fn on_file<T: Send>(
    py: Python<'_>,
    path: &Path,
    work: impl FnOnce() -> knnrs_core::Result<T> + Send,
) -> PyResult<T> {
    run(py, work).map_err(|error| match error {
        Error::Io(error) if cfg!(unix) && error.raw_os_error().is_some() => {
            let cause = error.kind().to_string();
            PyOSError::new_err((error.raw_os_error(), cause, path.as_os_str().to_owned()))
        }
        error => {
            let message = format!("{}: {error}", path.display());
            with_message(error, message)
        }
    })
}

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    with_message(error, message)
}

fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
    py.detach(|| parallel::interruptible(signal_raised, work))
}

fn signal_raised() -> bool {
    let outcome = Python::try_attach(|py| py.check_signals());
    outcome.and_then(Result::err).map(|error| RAISED.set(Some(error))).is_some()
}

fn with_message(error: Error, message: String) -> PyErr {
    match error {
        Error::Invalid(_) => PyValueError::new_err(message),
        Error::OutOfMemory(_) => PyMemoryError::new_err(message),
        Error::Interrupted => RAISED.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(())),
        Error::Corrupt(_) => CorruptFileError::new_err(message),
        Error::Truncated { .. } => TruncatedFileError::new_err(message),
        Error::NewerVersion { .. } => NewerVersionError::new_err(message),
        Error::WrongKind { .. } => IndexFileError::new_err(message),
        Error::Io(error) => std::io::Error::new(error.kind(), message).into(),
    }
}
