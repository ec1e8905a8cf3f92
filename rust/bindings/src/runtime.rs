//! Settings of the whole process.

use knnrs_core::parallel;
use knnrs_core::simd::{self, Level};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyfunction]
fn get_num_threads() -> usize {
    parallel::threads()
}

#[pyfunction]
fn set_num_threads(count: usize) {
    parallel::set_threads(count);
}

#[pyfunction]
fn simd_level() -> &'static str {
    simd::level().name()
}

#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    Level::available().into_iter().map(Level::name).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    if let Ok(name) = std::env::var("KNNRS_SIMD")
        && !name.is_empty()
    {
        Level::named(&name)
            .map_err(|error| PyValueError::new_err(format!("KNNRS_SIMD: {error}")))?
            .activate();
    }
    module.add_function(wrap_pyfunction!(simd_level, module)?)?;
    module.add_function(wrap_pyfunction!(simd_levels, module)?)?;
    module.add_function(wrap_pyfunction!(get_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(set_num_threads, module)?)
}
