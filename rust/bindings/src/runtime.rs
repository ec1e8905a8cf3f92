//! Settings of the whole process.

use knnrs_core::parallel;
use pyo3::prelude::*;

#[pyfunction]
fn get_num_threads() -> usize {
    parallel::threads()
}

#[pyfunction]
fn set_num_threads(count: usize) {
    parallel::set_threads(count);
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(get_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(set_num_threads, module)?)
}
