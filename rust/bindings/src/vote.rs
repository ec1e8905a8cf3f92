//! The vote, with its totals as columns.

use knnrs_core::vote::{NeighborLists, Total};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::detached;

type Column<'py, T> = Bound<'py, PyArray1<T>>;
/// Queries, labels, scores and voters.
type Totals<'py> = (Column<'py, i64>, Column<'py, i64>, Column<'py, f32>, Column<'py, i64>);

#[pyfunction]
fn vote<'py>(
    py: Python<'py>,
    distances: PyReadonlyArray2<'_, f32>,
    labels: PyReadonlyArray2<'_, i64>,
    offsets: PyReadonlyArray1<'_, i64>,
    background: Option<PyReadonlyArray1<'_, f32>>,
    power: f32,
) -> PyResult<Totals<'py>> {
    if distances.shape() != labels.shape() || !distances.is_c_contiguous() || !labels.is_c_contiguous() {
        return Err(PyValueError::new_err("distances and labels must have the same shape, in C order"));
    }
    let neighbors = NeighborLists {
        distances: distances.as_slice()?,
        labels: labels.as_slice()?,
        descriptors: distances.shape()[0],
        width: distances.shape()[1],
        background: background.as_ref().map(|array| array.as_slice()).transpose()?,
    };
    let offsets: Vec<_> = offsets.as_slice()?.iter().map(|&offset| offset as usize).collect();
    let totals = detached(py, || knnrs_core::vote::vote(&neighbors, &offsets, power))?;
    let numbers =
        |field: fn(&Total) -> usize| PyArray1::from_iter(py, totals.iter().map(|t| field(t) as i64));
    let scores = PyArray1::from_iter(py, totals.iter().map(|total| total.score));
    Ok((numbers(|t| t.query), numbers(|t| t.label), scores, numbers(|t| t.voters as usize)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(vote, module)?)
}
