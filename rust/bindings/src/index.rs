//! An index of any kind, behind a lock that lets searches run side by side.

use std::path::PathBuf;

use knnrs_core::file::Reader;
use knnrs_core::index::{self, FILE_KIND, IdSet, Parameters, Selection};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{self, AnyRows, Array};
use crate::call::{detached, on_file, to_python};
use crate::lock::Lock;
use crate::saving::to_bytes;

type Ids<'py> = PyReadonlyArray1<'py, i64>;
type NewIds<'py> = Bound<'py, PyArray1<i64>>;

#[derive(FromPyObject)]
enum AnyIds<'py> {
    Listed(Ids<'py>),
    Flagged(PyReadonlyArray1<'py, u8>),
}

#[pyclass(frozen, module = "knnrs._core")]
struct Index(Lock<index::Index>);

impl From<index::Index> for Index {
    fn from(index: index::Index) -> Self {
        Self(Lock::new(index))
    }
}

impl Index {
    /// Hands `save` the index without its removed rows.
    fn saving<T>(&self, py: Python<'_>, save: impl FnOnce(&index::Index) -> PyResult<T>) -> PyResult<T> {
        if let Some(index) = Some(self.0.read(py)?).filter(|index| !index.holds_removed()) {
            return save(&index);
        }
        let index = &mut *self.0.write(py)?;
        detached(py, || index.drop_removed())?;
        save(index)
    }
}

fn optional<'a>(ids: &'a Option<Ids>) -> PyResult<Option<&'a [i64]>> {
    Ok(ids.as_ref().map(Ids::as_slice).transpose()?)
}

fn id_set<'a>(ids: &'a Option<AnyIds>) -> PyResult<Option<IdSet<'a>>> {
    Ok(match ids {
        Some(AnyIds::Listed(ids)) => Some(IdSet::Listed(ids.as_slice()?)),
        Some(AnyIds::Flagged(flags)) => Some(IdSet::Flagged(flags.as_slice()?)),
        None => None,
    })
}

#[pymethods]
impl Index {
    #[new]
    fn new(
        py: Python<'_>,
        parameters: &str,
        x: AnyRows,
        ids: Option<Ids>,
        queries: Option<AnyRows>,
    ) -> PyResult<Self> {
        let (parameters, rows, ids) =
            (Parameters::from_json(parameters).map_err(to_python)?, x.rows(), optional(&ids)?);
        let queries = queries.as_ref().map(AnyRows::rows);
        detached(py, || index::Index::new(parameters, rows, ids, queries)).map(Self::from)
    }

    fn search<'py>(
        &self,
        py: Python<'py>,
        queries: AnyRows,
        k: usize,
        effort: Option<usize>,
        allow: Option<AnyIds>,
        deny: Option<AnyIds>,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let (index, queries) = (&*self.0.read(py)?, queries.rows());
        let selection = Selection { allow: id_set(&allow)?, deny: id_set(&deny)? };
        let request = || index.request(k, effort, selection);
        let request = if allow.is_none() && deny.is_none() { request() } else { py.detach(request) };
        let request = request.map_err(to_python)?;
        let reported = (index.table().metric, index.distance_type(queries.dtype));
        arrays::neighbors(py, (queries.len, request.k), reported, |deliver| request.search(queries, deliver))
    }

    fn search_radius<'py>(
        &self,
        py: Python<'py>,
        queries: AnyRows,
        radius: f64,
        allow: Option<AnyIds>,
        deny: Option<AnyIds>,
    ) -> PyResult<[Array<'py>; 3]> {
        let (index, queries) = (&*self.0.read(py)?, queries.rows());
        let selection = Selection { allow: id_set(&allow)?, deny: id_set(&deny)? };
        let hits = detached(py, || index.within(queries, radius, selection))?;
        arrays::ragged(py, &hits, index.table().metric, index.distance_type(queries.dtype))
    }

    fn neighbors<'py>(
        &self,
        py: Python<'py>,
        k: usize,
        effort: Option<usize>,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let index = &*self.0.read(py)?;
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
        let index = &*self.0.read(py)?;
        Ok(PyArray1::from_vec(py, detached(py, || index.representatives(k, effort, seed))?))
    }

    fn add<'py>(
        &self,
        py: Python<'py>,
        x: AnyRows,
        ids: Option<Ids>,
        replace: bool,
    ) -> PyResult<NewIds<'py>> {
        let (index, rows, ids) = (&mut *self.0.write(py)?, x.rows(), optional(&ids)?);
        Ok(PyArray1::from_vec(py, detached(py, || index.add(rows, ids, replace))?))
    }

    fn remove(&self, py: Python<'_>, ids: Ids) -> PyResult<()> {
        let (index, ids) = (&mut *self.0.write(py)?, ids.as_slice()?);
        detached(py, || index.remove(ids))
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<NewIds<'py>> {
        Ok(PyArray1::from_vec(py, self.0.read(py)?.ids()))
    }

    fn contains(&self, py: Python<'_>, id: i64) -> PyResult<bool> {
        Ok(self.0.read(py)?.contains(id))
    }

    /// The rows with these ids, or all.
    fn rows<'py>(&self, py: Python<'py>, ids: Option<Ids>) -> PyResult<Array<'py>> {
        let (index, ids) = (&*self.0.read(py)?, optional(&ids)?);
        arrays::matrix(py, detached(py, || ids.map_or_else(|| index.rows(), |ids| index.get(ids)))?.rows())
    }

    fn parameters(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.0.read(py)?.parameters().to_json())
    }

    fn width(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.0.read(py)?.width())
    }

    fn effort(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        Ok(self.0.read(py)?.effort())
    }

    fn measured_recall(&self, py: Python<'_>) -> PyResult<Option<f64>> {
        Ok(self.0.read(py)?.measured_recall())
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.0.read(py)?.len())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.saving(py, |index| on_file(py, &path, || index.writer().save(&path)))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, mmap: bool) -> PyResult<Self> {
        let open = if mmap { Reader::open } else { Reader::read };
        on_file(py, &path, || index::Index::load(&open(&path, FILE_KIND)?)).map(Self::from)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.saving(py, |index| to_bytes(py, &index.writer()))
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        detached(py, || index::Index::load(&Reader::from_bytes(bytes, FILE_KIND)?)).map(Self::from)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Index>()
}
