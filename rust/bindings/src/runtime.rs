//! Settings of the whole process.

use knnrs_core::{Level, parallel};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

const MOST_THREADS: usize = 1024;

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
    Level::current().name()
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
            .and_then(Level::select)
            .map_err(|error| PyValueError::new_err(format!("KNNRS_SIMD: {error}")))?;
    }
    if let Ok(count) = std::env::var("KNNRS_THREADS")
        && !count.is_empty()
    {
        let limit = count.trim().parse().ok().filter(|limit| (1..=MOST_THREADS).contains(limit));
        let refusal = || format!("KNNRS_THREADS must be from 1 to {MOST_THREADS}, not {count:?}");
        parallel::set_threads(limit.ok_or_else(|| PyValueError::new_err(refusal()))?);
    }
    module.add("MOST_THREADS", MOST_THREADS)?;
    module.add_function(wrap_pyfunction!(simd_level, module)?)?;
    module.add_function(wrap_pyfunction!(simd_levels, module)?)?;
    module.add_function(wrap_pyfunction!(get_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(set_num_threads, module)?)
}
