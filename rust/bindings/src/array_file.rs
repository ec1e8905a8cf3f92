//! The file format, for arrays that Python owns.

use std::path::PathBuf;

use knnrs_core::file::{Reader, Writer};
use numpy::ndarray::ArrayView1;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::{on_file, to_python};

/// Name, dtype and shape.
type Description = (String, String, Vec<usize>);

#[pyfunction]
fn save_arrays(
    py: Python<'_>,
    path: PathBuf,
    kind: &str,
    arrays: Vec<(Description, PyReadonlyArray1<'_, u8>)>,
    meta: &str,
) -> PyResult<()> {
    let mut writer = Writer::new(kind);
    writer.meta_from_json(meta).map_err(to_python)?;
    for ((name, dtype, shape), bytes) in &arrays {
        writer.raw_array(name, dtype, shape.clone(), bytes.as_slice()?);
    }
    on_file(py, &path, || writer.save(&path))
}

#[pyclass(frozen, module = "knnrs._core")]
struct MappedFile {
    path: PathBuf,
    reader: Reader,
}

#[pymethods]
impl MappedFile {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, kind: &str) -> PyResult<Self> {
        Ok(Self { reader: on_file(py, &path, || Reader::open(&path, kind))?, path })
    }

    fn meta(&self) -> String {
        self.reader.meta_json()
    }

    fn arrays(&self) -> Vec<Description> {
        let entries = self.reader.entries().iter().cloned();
        entries.map(|entry| (entry.name, entry.dtype, entry.shape)).collect()
    }

    fn read<'py>(
        this: Bound<'py, Self>,
        name: &str,
        start: usize,
        end: usize,
    ) -> PyResult<Bound<'py, PyArray1<u8>>> {
        let Self { path, reader } = this.get();
        let bytes = on_file(this.py(), path, || reader.bytes(name, start..end))?;
        // SAFETY: the array keeps `this` alive, and a frozen object never gives up its mapping.
        let array = unsafe { PyArray1::borrow_from_array(&ArrayView1::from(bytes), this.clone().into_any()) };
        array.getattr("flags")?.setattr("writeable", false)?;
        Ok(array)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(save_arrays, module)?)?;
    module.add_class::<MappedFile>()
}
