//! Rows in cells of the caller's making.

use std::path::PathBuf;

use knnrs_core::Dtype;
use knnrs_core::cell_lists::{self, FILE_KIND};
use knnrs_core::file::Reader;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{self, AnyRows, Array};
use crate::call::{detached, on_file};
use crate::saving::to_bytes;

#[pyclass(frozen, module = "knnrs._core")]
struct CellLists(cell_lists::CellLists);

#[pymethods]
impl CellLists {
    #[new]
    fn new(py: Python<'_>, rows: AnyRows, offsets: PyReadonlyArray1<i64>, metric: &str) -> PyResult<Self> {
        let (metric, rows, offsets) = (arrays::metric(metric)?, rows.rows(), offsets.as_slice()?);
        detached(py, || cell_lists::CellLists::new(metric, rows, offsets)).map(Self)
    }

    #[staticmethod]
    fn from_cells<'py>(
        py: Python<'py>,
        rows: AnyRows,
        cells: PyReadonlyArray1<u32>,
        count: u32,
        metric: &str,
    ) -> PyResult<(Self, Option<Bound<'py, PyArray1<u32>>>)> {
        let (metric, rows, cells) = (arrays::metric(metric)?, rows.rows(), cells.as_slice()?);
        let (lists, order) = detached(py, || cell_lists::CellLists::from_cells(metric, rows, cells, count))?;
        Ok((Self(lists), order.map(|order| PyArray1::from_vec(py, order))))
    }

    fn search<'py>(
        &self,
        py: Python<'py>,
        queries: AnyRows,
        cells: PyReadonlyArray1<i64>,
        probes: usize,
        k: usize,
        apart: bool,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let (queries, cells, table) = (queries.rows(), cells.as_slice()?, self.0.cells().table);
        let shape = (if apart { cells.len() } else { queries.len }, k);
        let reported = (table.metric, table.dtype.max(Dtype::F32));
        arrays::neighbors(py, shape, reported, |deliver| {
            self.0.search(queries, cells, probes, k, apart, deliver)
        })
    }

    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        arrays::matrix(py, detached(py, || self.0.rows())?.rows())
    }

    fn offsets<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        PyArray1::from_iter(py, self.0.cells().offsets.iter().map(|&offset| offset.into()))
    }

    fn metric(&self) -> &'static str {
        self.0.cells().table.metric.name()
    }

    fn __len__(&self) -> usize {
        self.0.cells().table.len
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        on_file(py, &path, || self.0.writer()?.save(&path))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        on_file(py, &path, || cell_lists::CellLists::load(Reader::open(&path, FILE_KIND)?)).map(Self)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        to_bytes(py, &detached(py, || self.0.writer())?)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        detached(py, || cell_lists::CellLists::load(Reader::from_bytes(bytes, FILE_KIND)?)).map(Self)
    }
}

type Part<'py> = (Bound<'py, CellLists>, PyReadonlyArray1<'py, u16>, PyReadonlyArray1<'py, i64>);

#[pyfunction]
fn nearest_labels<'py>(
    py: Python<'py>,
    parts: Vec<Part<'py>>,
    queries: AnyRows,
    cells: PyReadonlyArray1<i64>,
    k: usize,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let parts = parts.iter().map(|(lists, numbers, labels)| {
        Ok(cell_lists::Part {
            lists: &lists.get().0,
            numbers: numbers.as_slice()?,
            labels: labels.as_slice()?,
        })
    });
    let (parts, queries, cells) = (parts.collect::<PyResult<Vec<_>>>()?, queries.rows(), cells.as_slice()?);
    let hits = detached(py, || cell_lists::nearest_labels(&parts, queries, cells, k))?;
    let reported = (parts[0].lists.cells().table.metric, Dtype::F32);
    arrays::neighbors(py, (queries.len, k), reported, |deliver| deliver(hits))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(nearest_labels, module)?)?;
    module.add_class::<CellLists>()
}
