//! Files as Python's `bytes`, for pickling.

use knnrs_core::file::Writer;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::call::detached;

pub fn to_bytes<'py>(py: Python<'py>, writer: &Writer) -> PyResult<Bound<'py, PyBytes>> {
    let mut bytes = Vec::new();
    detached(py, || writer.write(&mut bytes))?;
    Ok(PyBytes::new(py, &bytes))
}
