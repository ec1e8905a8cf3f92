//! A read-write lock that a forked child never waits on in vain.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::RwLockExt;

/// It is waited for without the GIL, which its holder needs in order to poll for Ctrl-C.
pub struct Lock<T> {
    value: RwLock<T>,
    process: AtomicU32,
    /// Whether a thread of a parent process holds it, and so always will.
    is_orphaned: AtomicBool,
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { value: RwLock::new(value), process: std::process::id().into(), is_orphaned: false.into() }
    }

    pub fn read(&self, py: Python<'_>) -> PyResult<RwLockReadGuard<'_, T>> {
        if self.is_orphaned(py) {
            return self.value.try_read().map_err(|_| orphaned());
        }
        Ok(self.value.read_py_attached(py).unwrap_or_else(PoisonError::into_inner))
    }

    pub fn write(&self, py: Python<'_>) -> PyResult<RwLockWriteGuard<'_, T>> {
        if self.is_orphaned(py) {
            return Err(orphaned());
        }
        Ok(self.value.write_py_attached(py).unwrap_or_else(PoisonError::into_inner))
    }

    /// The GIL makes sure that no thread of a new process takes the lock before this has looked at it.
    fn is_orphaned(&self, _: Python<'_>) -> bool {
        let process = std::process::id();
        if self.process.load(Relaxed) != process {
            self.is_orphaned.store(matches!(self.value.try_write(), Err(TryLockError::WouldBlock)), Relaxed);
            self.process.store(process, Relaxed);
        }
        self.is_orphaned.load(Relaxed)
    }
}

fn orphaned() -> PyErr {
    PyRuntimeError::new_err(
        "another thread was using this index when the process was forked: fork before that, or load it again",
    )
}
