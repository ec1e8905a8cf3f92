//! NumPy arrays as the core's rows, and the core's results as NumPy arrays.

use knnrs_core::search::{Deliver, Hits};
use knnrs_core::{Dtype, Element, Metric, Rows, f16, with_element};
use numpy::{
    PyArray2, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::call::{detached, to_python};

pub type Array<'py> = Bound<'py, PyAny>;

/// A C-contiguous matrix of one of the core's types, with at least one column.
pub enum AnyRows<'py> {
    U8(Bound<'py, PyArray2<u8>>),
    I8(Bound<'py, PyArray2<i8>>),
    F16(Bound<'py, PyArray2<f16>>),
    F32(Bound<'py, PyArray2<f32>>),
    F64(Bound<'py, PyArray2<f64>>),
}

impl<'py> FromPyObject<'_, 'py> for AnyRows<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyUntypedArray>()?;
        // `as_slice` would accept Fortran order too, and scramble it.
        if !array.is_c_contiguous() || !array.is_aligned() || array.shape().get(1) == Some(&0) {
            return Err(PyValueError::new_err("rows must be aligned, C-contiguous and not of width 0"));
        }
        Ok(match array.dtype().itemsize() {
            1 if array.dtype().kind() == b'i' => Self::I8(object.cast()?.to_owned()),
            1 => Self::U8(object.cast()?.to_owned()),
            2 => Self::F16(object.cast()?.to_owned()),
            4 => Self::F32(object.cast()?.to_owned()),
            _ => Self::F64(object.cast()?.to_owned()),
        })
    }
}

impl AnyRows<'_> {
    pub fn rows(&self) -> Rows<'_> {
        fn view<'a, T: Element + numpy::Element>(array: &'a Bound<PyArray2<T>>) -> Rows<'a> {
            // SAFETY: sound only while no other thread writes to the array or resizes it. The core reads it
            // with the GIL released, so Python code can do either, and nothing short of a copy would stop it.
            // As with NumPy's own loops, that is left to the caller, and docs/vectors.md says so.
            // rust-numpy's borrow flags would not help: they bind only Rust code, and take quadratic time
            // over slices of one array.
            Rows::new(
                unsafe { array.as_slice() }.expect("contiguous, as checked when extracted"),
                array.shape()[1],
            )
        }
        match self {
            Self::U8(array) => view(array),
            Self::I8(array) => view(array),
            Self::F16(array) => view(array),
            Self::F32(array) => view(array),
            Self::F64(array) => view(array),
        }
    }
}

pub fn metric(name: &str) -> PyResult<Metric> {
    Metric::named(name).map_err(to_python)
}

/// A new array, which `fill` must write in full. NumPy allocates it, and raises `MemoryError` if it cannot.
pub fn filled<'py, T: numpy::Element>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> PyResult<()>,
) -> PyResult<Array<'py>> {
    // The C API is quicker, but its wrapper panics where memory runs out.
    const SMALL: usize = 1 << 14;
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let array = if shape
        .iter()
        .try_fold(1usize, |len, &side| len.checked_mul(side))
        .is_some_and(|len| len <= SMALL)
    {
        // SAFETY: the elements are plain numbers, and are written before anything reads them.
        unsafe { PyArrayDyn::<T>::new(py, shape, false) }.into_any()
    } else {
        EMPTY.import(py, "numpy", "empty")?.call1((shape, T::get_dtype(py)))?
    };
    // SAFETY: nothing else has seen the array yet.
    fill(unsafe { array.cast::<PyArrayDyn<T>>()?.as_slice_mut() }?)?;
    Ok(array)
}

pub fn matrix<'py>(py: Python<'py>, rows: Rows) -> PyResult<Array<'py>> {
    with_element!(rows.dtype, T => filled(py, &[rows.len, rows.width], |out: &mut [T]| {
        out.copy_from_slice(rows.values());
        Ok(())
    }))
}

/// Runs `search` and returns its distances and ids, `k` a query. Short lists are padded with infinity and -1.
pub fn neighbors<'py>(
    py: Python<'py>,
    (queries, k): (usize, usize),
    (metric, dtype): (Metric, Dtype),
    search: impl FnOnce(Deliver) -> knnrs_core::Result<()> + Send,
) -> PyResult<(Array<'py>, Array<'py>)> {
    fn write<T: Element>(metric: Metric, k: usize, hits: &Hits, distances: &mut [T], ids: &mut [i64]) {
        for ((list, distances), ids) in hits.lists().zip(distances.chunks_mut(k)).zip(ids.chunks_mut(k)) {
            for (nth, (distance, id)) in distances.iter_mut().zip(ids).enumerate() {
                let hit =
                    list.get(nth).map_or((f64::INFINITY, -1), |hit| (metric.distance(hit.score), hit.id));
                (*distance, *id) = (T::nearest(hit.0), hit.1);
            }
        }
    }
    let mut distances = None;
    let ids = filled(py, &[queries, k], |ids: &mut [i64]| {
        distances = Some(with_element!(dtype, T => filled(py, &[queries, k], |distances: &mut [T]| {
            let mut done = 0;
            detached(py, || search(&mut |hits| {
                write(metric, k.max(1), &hits, &mut distances[done * k..], &mut ids[done * k..]);
                done += hits.queries();
                Ok(())
            }))
        }))?);
        Ok(())
    })?;
    Ok((distances.expect("set along with the ids"), ids))
}

/// The offsets, distances and ids of lists of any length.
pub fn ragged<'py>(py: Python<'py>, hits: &Hits, metric: Metric, dtype: Dtype) -> PyResult<[Array<'py>; 3]> {
    fn collect<'py, T: numpy::Element>(
        py: Python<'py>,
        len: usize,
        values: impl Iterator<Item = T>,
    ) -> PyResult<Array<'py>> {
        filled(py, &[len], |out| {
            out.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
            Ok(())
        })
    }
    let (all, mut end) = (hits.all(), 0);
    let ends = hits.lists().map(|list| {
        end += list.len() as i64;
        end
    });
    Ok([
        collect(py, hits.queries() + 1, std::iter::once(0).chain(ends))?,
        with_element!(dtype, T => collect(py, all.len(), all.iter().map(|hit| T::nearest(metric.distance(hit.score)))))?,
        collect(py, all.len(), all.iter().map(|hit| hit.id))?,
    ])
}
