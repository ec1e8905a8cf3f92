//! An index of any kind, behind a lock that lets searches run side by side.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use knnrs_core::file::Reader;
use knnrs_core::index::{self, FILE_KIND, Parameters};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::sync::RwLockExt;
use pyo3::types::PyBytes;

use crate::arrays::{self, AnyRows, Array};
use crate::call::{detached, on_file, to_python};
use crate::saving::to_bytes;

type Ids<'py> = PyReadonlyArray1<'py, i64>;
type NewIds<'py> = Bound<'py, PyArray1<i64>>;

#[pyclass(frozen, module = "knnrs._core")]
struct Index(RwLock<index::Index>);

impl From<index::Index> for Index {
    fn from(index: index::Index) -> Self {
        Self(RwLock::new(index))
    }
}

// Both wait without the GIL, which the holder of the lock needs in order to poll for Ctrl-C.
impl Index {
    fn read(&self, py: Python<'_>) -> RwLockReadGuard<'_, index::Index> {
        self.0.read_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, py: Python<'_>) -> RwLockWriteGuard<'_, index::Index> {
        self.0.write_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}

fn optional<'a>(ids: &'a Option<Ids>) -> PyResult<Option<&'a [i64]>> {
    Ok(ids.as_ref().map(Ids::as_slice).transpose()?)
}

#[pymethods]
impl Index {
    #[new]
    fn new(py: Python<'_>, parameters: &str, x: AnyRows, ids: Option<Ids>) -> PyResult<Self> {
        let (parameters, rows, ids) =
            (Parameters::from_json(parameters).map_err(to_python)?, x.rows(), optional(&ids)?);
        detached(py, || index::Index::new(parameters, rows, ids)).map(Self::from)
    }

    fn search<'py>(
        &self,
        py: Python<'py>,
        queries: AnyRows,
        k: usize,
        effort: Option<usize>,
        allow: Option<Ids>,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let (index, queries) = (&*self.read(py), queries.rows());
        let request = match optional(&allow)? {
            None => index.request(k, effort, None),
            allow => py.detach(|| index.request(k, effort, allow)),
        };
        let reported = (index.table().metric, index.distance_type(queries.dtype));
        arrays::neighbors(py, (queries.len, request.k), reported, |deliver| request.search(queries, deliver))
    }

    fn search_radius<'py>(
        &self,
        py: Python<'py>,
        queries: AnyRows,
        radius: f64,
    ) -> PyResult<[Array<'py>; 3]> {
        let (index, queries) = (&*self.read(py), queries.rows());
        let hits = detached(py, || index.within(queries, radius))?;
        arrays::ragged(py, &hits, index.table().metric, index.distance_type(queries.dtype))
    }

    fn neighbors<'py>(
        &self,
        py: Python<'py>,
        k: usize,
        effort: Option<usize>,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let index = &*self.read(py);
        let (table, k) = (index.table(), k.min(index.len().saturating_sub(1)));
        let reported = (table.metric, index.distance_type(table.dtype));
        arrays::neighbors(py, (index.len(), k), reported, |deliver| index.neighbors(k, effort, deliver))
    }

    fn representatives<'py>(
        &self,
        py: Python<'py>,
        k: usize,
        effort: Option<usize>,
        seed: u64,
    ) -> PyResult<NewIds<'py>> {
        let index = &*self.read(py);
        Ok(PyArray1::from_vec(py, detached(py, || index.representatives(k, effort, seed))?))
    }

    fn add<'py>(&self, py: Python<'py>, x: AnyRows, ids: Option<Ids>) -> PyResult<NewIds<'py>> {
        let (index, rows, ids) = (&mut *self.write(py), x.rows(), optional(&ids)?);
        Ok(PyArray1::from_vec(py, detached(py, || index.add(rows, ids))?))
    }

    fn remove(&self, py: Python<'_>, ids: Ids) -> PyResult<()> {
        let (index, ids) = (&mut *self.write(py), ids.as_slice()?);
        detached(py, || index.remove(ids))
    }

    fn ids<'py>(&self, py: Python<'py>) -> NewIds<'py> {
        PyArray1::from_vec(py, self.read(py).ids())
    }

    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        let index = &*self.read(py);
        arrays::matrix(py, detached(py, || index.rows())?.rows())
    }

    fn parameters(&self, py: Python<'_>) -> String {
        self.read(py).parameters().to_json()
    }

    fn width(&self, py: Python<'_>) -> usize {
        self.read(py).width()
    }

    fn effort(&self, py: Python<'_>) -> Option<usize> {
        self.read(py).effort()
    }

    fn measured_recall(&self, py: Python<'_>) -> Option<f64> {
        self.read(py).measured_recall()
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        self.read(py).len()
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let index = &*self.read(py);
        on_file(py, &path, || index.writer().save(&path))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        on_file(py, &path, || index::Index::load(&Reader::open(&path, FILE_KIND)?)).map(Self::from)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        to_bytes(py, &self.read(py).writer())
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        detached(py, || index::Index::load(&Reader::from_bytes(bytes, FILE_KIND)?)).map(Self::from)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Index>()
}
