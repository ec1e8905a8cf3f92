//! Functions of arrays that keep no state.

use knnrs_core::kmeans::KMeans;
use knnrs_core::{Dtype, Metric, Rows, pairwise, search, sets};
use pyo3::prelude::*;

use crate::arrays::{self, AnyRows, Array, filled};
use crate::call::detached;

/// Training sees at most this many rows for each centre; more would barely move it.
const ROWS_PER_CENTRE: usize = 256;

fn distance_type(a: Rows, b: Rows) -> Dtype {
    a.dtype.join(b.dtype).max(Dtype::F32)
}

/// The name of each metric, and whether it counts bits.
#[pyfunction]
fn metrics() -> Vec<(&'static str, bool)> {
    Metric::ALL.iter().map(|metric| (metric.name(), metric.counts_bits())).collect()
}

#[pyfunction]
fn pairwise_distances<'py>(py: Python<'py>, x: AnyRows, y: AnyRows, metric: &str) -> PyResult<Array<'py>> {
    let (metric, x, y) = (arrays::metric(metric)?, x.rows(), y.rows());
    let shape = [x.len, y.len];
    match distance_type(x, y) {
        Dtype::F64 => filled(py, &shape, |out| detached(py, || pairwise::pairwise::<f64>(metric, x, y, out))),
        _ => filled(py, &shape, |out| detached(py, || pairwise::pairwise::<f32>(metric, x, y, out))),
    }
}

#[pyfunction]
fn knn<'py>(
    py: Python<'py>,
    x: AnyRows,
    queries: Option<AnyRows>,
    k: usize,
    metric: &str,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let (metric, rows, queries) = (arrays::metric(metric)?, x.rows(), queries.as_ref().map(AnyRows::rows));
    let (asked, k) = (queries.unwrap_or(rows), k.min(rows.len.saturating_sub(queries.is_none().into())));
    let reported = (metric, distance_type(rows, asked));
    arrays::neighbors(py, (asked.len, k), reported, |deliver| search::knn(metric, rows, queries, k, deliver))
}

#[pyfunction]
fn set_distances<'py>(
    py: Python<'py>,
    sets: Vec<AnyRows>,
    others: Option<Vec<AnyRows>>,
) -> PyResult<Array<'py>> {
    let sets: Vec<Rows> = sets.iter().map(AnyRows::rows).collect();
    let others: Option<Vec<Rows>> = others.as_ref().map(|others| others.iter().map(AnyRows::rows).collect());
    let shape = [sets.len(), others.as_ref().unwrap_or(&sets).len()];
    filled(py, &shape, |out| detached(py, || sets::set_distances(&sets, others.as_deref(), out)))
}

#[pyfunction]
fn kmeans<'py>(py: Python<'py>, x: AnyRows, count: usize, rounds: usize, seed: u64) -> PyResult<Array<'py>> {
    let (rows, kmeans) =
        (x.rows(), KMeans { metric: Metric::Euclidean, rounds, rows_per_centre: ROWS_PER_CENTRE, seed });
    let centres = detached(py, || {
        rows.check(kmeans.metric, "X")?;
        kmeans.without_empty_cells(kmeans.centres(rows, count)?, rows)
    })?;
    arrays::matrix(py, centres.rows())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(pairwise_distances, module)?)?;
    module.add_function(wrap_pyfunction!(knn, module)?)?;
    module.add_function(wrap_pyfunction!(metrics, module)?)?;
    module.add_function(wrap_pyfunction!(set_distances, module)?)?;
    module.add_function(wrap_pyfunction!(kmeans, module)?)
}
