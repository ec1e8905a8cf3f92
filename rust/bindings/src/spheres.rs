//! Spherical hashing. Python keeps the pivots and radii.

use knnrs_core::spheres::Spheres;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{self, AnyRows, Array, filled};
use crate::call::{detached, to_python};

#[pyfunction]
fn fit_spheres<'py>(
    py: Python<'py>,
    x: AnyRows,
    bits: usize,
    seed: u64,
) -> PyResult<(Array<'py>, Bound<'py, PyArray1<f64>>)> {
    let rows = x.rows();
    let Spheres { pivots, radii } = detached(py, || Spheres::fit(rows, bits, seed))?;
    Ok((arrays::matrix(py, pivots.rows())?, PyArray1::from_vec(py, radii)))
}

#[pyfunction]
fn hash_rows<'py>(
    py: Python<'py>,
    x: AnyRows,
    pivots: AnyRows,
    radii: PyReadonlyArray1<f64>,
) -> PyResult<Array<'py>> {
    let (rows, spheres) = (x.rows(), Spheres::new(pivots.rows(), radii.as_slice()?).map_err(to_python)?);
    filled(py, &[rows.len, spheres.radii.len() / 8], |codes| {
        detached(py, || spheres.encode(rows, "X", codes))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_spheres, module)?)?;
    module.add_function(wrap_pyfunction!(hash_rows, module)?)
}
