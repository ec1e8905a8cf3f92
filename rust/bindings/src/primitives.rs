//! Hot inner steps of methods that are written in Python. Arrays may have any layout.

use std::borrow::Cow;

use knnrs_core::primitives::boxes::{self, Grids, Integrals};
use knnrs_core::primitives::extrema::{self, Stack};
use knnrs_core::primitives::patches::{self, Plane, Pooling};
use knnrs_core::primitives::resample::Filter;
use knnrs_core::primitives::{self, grouped};
use knnrs_core::require;
use numpy::ndarray::{ArrayView, Dimension};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyArray4, PyArrayMethods};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::arrays::{Array, filled};
use crate::call::detached;

/// Means (planes, m, n) of boxes (m, 4) on n grids, whose lines are the columns of `xs` and `ys`.
#[pyfunction]
fn box_means<'py>(
    py: Python<'py>,
    integrals: PyReadonlyArray3<'py, f64>,
    xs: PyReadonlyArray2<'py, i32>,
    ys: PyReadonlyArray2<'py, i32>,
    boxes: PyReadonlyArray2<'py, i32>,
) -> PyResult<Bound<'py, PyArray3<f32>>> {
    let (sums, xs, ys, boxes) = (integrals.as_array(), xs.as_array(), ys.as_array(), boxes.as_array());
    let ((planes, rows, columns), count) = (sums.dim(), xs.ncols());
    let means = detached(py, || {
        require!(ys.ncols() == count, "xs and ys must have one column for each grid");
        require!(boxes.ncols() == 4, "a box is the numbers of four lines");
        let integrals = Integrals { sums: &row_major(sums), rows, columns };
        let grids = Grids { xs: &row_major(xs), ys: &row_major(ys), count };
        boxes::box_means(integrals, grids, row_major(boxes).as_chunks().0)
    })?;
    means.into_pyarray(py).reshape([planes, boxes.nrows(), count])
}

/// For queries (n, d), the nearest of their group's rows (groups, m, d), numbered as if those were flat.
#[pyfunction]
fn nearest_in_groups<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray3<'py, i8>,
    queries: PyReadonlyArray2<'py, i8>,
    groups: PyReadonlyArray1<'py, i64>,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (rows, queries, groups) = (rows.as_array(), queries.as_array(), groups.as_array());
    let (_, group_size, width) = rows.dim();
    let nearest = detached(py, || {
        require!(queries.ncols() == width, "queries must be as wide as the rows");
        grouped::nearest_in_groups(
            &row_major(rows),
            width,
            group_size,
            &row_major(queries),
            &row_major(groups),
        )
    })?;
    Ok(nearest.into_pyarray(py))
}

/// Rows of x, y, plane, value and isotropy, for the extrema of a stack (planes, rows, columns).
#[pyfunction]
fn local_extrema<'py>(
    py: Python<'py>,
    stack: PyReadonlyArray3<'py, f32>,
    threshold: f32,
    as_differences: bool,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let stack = stack.as_array();
    let (_, rows, columns) = stack.dim();
    let found = detached(py, || {
        extrema::local_extrema(Stack { values: &row_major(stack), rows, columns, as_differences }, threshold)
    })?;
    let shape = [found.len(), size_of::<extrema::Extremum>() / size_of::<f32>()];
    found.into_flattened().into_pyarray(py).reshape(shape)
}

/// Histograms (n, cells, cells, bins) of frames (n, 4) on the numbered planes, pooled by weights (side, cells).
///
/// Planes are numbered through all the stacks, each of which is (planes, rows, columns).
#[pyfunction]
fn gradient_histograms<'py>(
    py: Python<'py>,
    stacks: Vec<PyReadonlyArray3<'py, f32>>,
    numbers: PyReadonlyArray1<'py, i64>,
    frames: PyReadonlyArray2<'py, f32>,
    weights: PyReadonlyArray2<'py, f32>,
    bins: usize,
) -> PyResult<Bound<'py, PyArray4<f32>>> {
    let stacks: Vec<_> = stacks.iter().map(|stack| stack.as_array()).collect();
    let (numbers, frames, weights) = (numbers.as_array(), frames.as_array(), weights.as_array());
    let cells = weights.ncols();
    let histograms = detached(py, || {
        require!(frames.ncols() == 4, "a frame is x, y, step and angle");
        let planes = stacks.iter().flat_map(|stack| stack.outer_iter());
        let pixels: Vec<_> = planes.map(|plane| (row_major(plane), plane.ncols())).collect();
        let planes: Vec<_> =
            pixels.iter().map(|(values, columns)| Plane { values, columns: *columns }).collect();
        let pooling = Pooling { weights: &row_major(weights), cells, bins };
        patches::gradient_histograms(&planes, &row_major(numbers), row_major(frames).as_chunks().0, pooling)
    })?;
    histograms.into_pyarray(py).reshape([frames.nrows(), cells, cells, bins])
}

/// The first input of each output (n), and the weights (n, taps) of the inputs from there on.
type Taps<'py> = (PyReadonlyArray1<'py, u32>, PyReadonlyArray2<'py, i32>);

fn filter<'a>((starts, weights): &'a Taps) -> PyResult<Filter<'a>> {
    Ok(Filter { starts: starts.as_slice()?, weights: weights.as_slice()?, taps: weights.as_array().ncols() })
}

/// Pixels (rows, columns, channels) under a separable filter.
#[pyfunction]
fn resample<'py>(
    py: Python<'py>,
    pixels: PyReadonlyArray3<'py, u8>,
    across: Taps<'py>,
    down: Taps<'py>,
) -> PyResult<Array<'py>> {
    let (pixels, across, down) = (pixels.as_array(), filter(&across)?, filter(&down)?);
    filled(py, &[down.starts.len(), across.starts.len(), pixels.dim().2], |out| {
        detached(py, || primitives::resample::resample(&row_major(pixels), pixels.dim(), across, down, out))
    })
}

fn row_major<T: Copy, D: Dimension>(array: ArrayView<'_, T, D>) -> Cow<'_, [T]> {
    match array.to_slice() {
        Some(values) => Cow::Borrowed(values),
        None => array.iter().copied().collect(),
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(box_means, module)?)?;
    module.add_function(wrap_pyfunction!(gradient_histograms, module)?)?;
    module.add_function(wrap_pyfunction!(local_extrema, module)?)?;
    module.add_function(wrap_pyfunction!(resample, module)?)?;
    module.add_function(wrap_pyfunction!(nearest_in_groups, module)?)
}
