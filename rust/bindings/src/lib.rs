//! `knnrs._core`: checks arrays, releases the GIL and translates errors. The algorithms are in the core.

use pyo3::prelude::*;

mod array_file;
mod arrays;
mod call;
mod cell_lists;
mod exact;
mod index;
mod lock;
mod primitives;
mod runtime;
mod saving;
mod spheres;
mod vote;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    array_file::register(module)?;
    cell_lists::register(module)?;
    exact::register(module)?;
    index::register(module)?;
    primitives::register(module)?;
    runtime::register(module)?;
    spheres::register(module)?;
    vote::register(module)?;
    Ok(())
}
