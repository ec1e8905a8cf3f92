//! Row-major matrices of any of the three element types, borrowed and owned.

use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use crate::buffer::Buffer;
use crate::error::intact;
use crate::file::{Reader, Stored, Writer};
use crate::simd::{prefetch, vectorized};
use crate::{Metric, Result, parallel, require};

/// Scans number rows with `u32`, and keep the top values for marks.
pub const MOST_ROWS: usize = u32::MAX as usize - 1024;
/// Products of squared lengths must fit `f64`.
const LARGEST_VALUE: f64 = 1e70;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord, Serialize, Deserialize)]
pub enum Dtype {
    #[serde(rename = "uint8")]
    U8,
    #[serde(rename = "float32")]
    F32,
    #[serde(rename = "float64")]
    F64,
}

impl Dtype {
    pub fn size(self) -> usize {
        [1, 4, 8][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["uint8", "float32", "float64"][self as usize]
    }
}

pub trait Element: Stored + Into<f64> + PartialOrd + Send + Sync {
    const TYPE: Dtype;

    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;
}

impl Element for u8 {
    const TYPE: Dtype = Dtype::U8;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        // Adding 2^52 rounds, and leaves the integer in the low bits; unlike a cast, this vectorises.
        let clamped = if value > 0.0 { value } else { 0.0 };
        ((if clamped < 255.0 { clamped } else { 255.0 }) + 4_503_599_627_370_496.0).to_bits() as u8
    }
}

impl Element for f32 {
    const TYPE: Dtype = Dtype::F32;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Element for f64 {
    const TYPE: Dtype = Dtype::F64;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}

/// Evaluates the body with the named type standing for the elements of a [`Dtype`].
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $element:ident => $body:expr) => {
        match $dtype {
            $crate::Dtype::U8 => {
                type $element = u8;
                $body
            }
            $crate::Dtype::F32 => {
                type $element = f32;
                $body
            }
            $crate::Dtype::F64 => {
                type $element = f64;
                $body
            }
        }
    };
}

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    bytes: &'a [u8],
    pub dtype: Dtype,
    pub width: usize,
    pub len: usize,
}

impl<'a> Rows<'a> {
    pub fn new<T: Element>(values: &'a [T], width: usize) -> Self {
        assert!(width > 0 && values.len().is_multiple_of(width));
        Self { bytes: bytemuck::cast_slice(values), dtype: T::TYPE, width, len: values.len() / width }
    }

    #[inline(always)]
    pub fn row_bytes(&self) -> usize {
        self.width * self.dtype.size()
    }

    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    #[inline(always)]
    pub fn values<T: Element>(&self) -> &'a [T] {
        assert!(T::TYPE == self.dtype);
        if self.len == 0 { &[] } else { bytemuck::cast_slice(self.bytes) }
    }

    #[inline(always)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        let bytes = &self.bytes[range.start * self.row_bytes()..range.end * self.row_bytes()];
        Self { bytes, len: range.len(), ..*self }
    }

    #[inline(always)]
    pub fn row(&self, number: usize) -> Self {
        self.slice(number..number + 1)
    }

    /// The rows of a task that is a few hundred kilobytes of memory traffic.
    pub(crate) fn task_len(&self) -> usize {
        ((1 << 20) / self.row_bytes()).max(1)
    }

    pub fn gather(&self, numbers: &[u32]) -> Result<Matrix> {
        let mut picked = Matrix::zeroed(self.dtype, numbers.len(), self.width)?;
        let (row_bytes, task_len) = (self.row_bytes(), self.task_len());
        let tasks = picked.bytes.edit()?.chunks_mut(task_len * row_bytes).zip(numbers.chunks(task_len));
        parallel::map(tasks, |(target, numbers)| {
            for (done, (target, &number)) in target.chunks_exact_mut(row_bytes).zip(numbers).enumerate() {
                if let Some(&later) = numbers.get(done + 8) {
                    prefetch(&self.row(later as usize).bytes[..row_bytes.min(256)]);
                }
                target.copy_from_slice(self.row(number as usize).bytes);
            }
            Ok(())
        })?;
        Ok(picked)
    }

    /// A copy whose values are the nearest of type `dtype`.
    pub fn converted(&self, dtype: Dtype) -> Result<Matrix> {
        let mut copy = Matrix::zeroed(dtype, self.len, self.width)?;
        with_element!(dtype, Target => {
            let targets = copy.values_mut::<Target>()?.chunks_mut(self.task_len() * self.width);
            parallel::map(targets.zip(parallel::ranges(self.len, self.task_len())), |(target, range)| {
                self.slice(range).convert_into(target);
                Ok(())
            })?
        });
        Ok(copy)
    }

    pub(crate) fn convert_into<T: Element>(&self, target: &mut [T]) {
        if self.dtype == T::TYPE {
            return target.copy_from_slice(self.values());
        }
        with_element!(self.dtype, Source => vectorized(#[inline(always)] || convert(self.values::<Source>(), target)))
    }

    /// These rows as `dtype`, copied only if they have another type.
    pub fn cast(&self, dtype: Dtype) -> Result<Held<'a>> {
        Ok(if dtype == self.dtype { Held::Borrowed(*self) } else { Held::Owned(self.converted(dtype)?) })
    }

    /// Whether `dtype` holds every value exactly.
    pub fn fits(&self, dtype: Dtype) -> bool {
        #[inline(always)]
        fn all_fit<S: Element, T: Element>(values: &[S]) -> bool {
            let fits = |&value: &S| T::nearest(value.into()).into() == value.into();
            values.chunks(256).all(|chunk| chunk.iter().fold(true, |all, value| all & fits(value)))
        }
        dtype >= self.dtype
            || with_element!(self.dtype, S => with_element!(dtype, T => {
                vectorized(#[inline(always)] || all_fit::<S, T>(self.values()))
            }))
    }

    pub(crate) fn save(self, file: &mut Writer<'a>, name: &str) {
        file.raw_array(
            name,
            with_element!(self.dtype, T => T::DTYPE),
            vec![self.len, self.width],
            self.bytes,
        );
    }

    /// Checks that these rows, called `name`, and the `other` ones have one width.
    pub fn require_width(&self, name: &str, other: &str, (len, width): (usize, usize)) -> Result<()> {
        let shape = (self.len, self.width);
        require!(
            self.width == width,
            "widths differ: {name} has shape {shape:?}, {other} {:?}",
            (len, width)
        );
        Ok(())
    }

    /// Checks the type and number of the rows, but not their values.
    pub(crate) fn check_form(&self, metric: Metric, name: &str) -> Result<()> {
        require!(self.len <= MOST_ROWS, "{name} has {} rows, and the most is {MOST_ROWS}", self.len);
        require!(
            !metric.counts_bits() || self.dtype == Dtype::U8,
            "{} needs bits packed into uint8 (see numpy.packbits), but {name} is {} of shape {:?}",
            metric.name(),
            self.dtype.name(),
            (self.len, self.width)
        );
        require!(!metric.counts_bits() || self.width < 1 << 27, "{name} has codes of a billion bits or more");
        Ok(())
    }

    /// Checks that `metric` is defined for every row, and returns a bound on the magnitude of the values.
    pub fn check(&self, metric: Metric, name: &str) -> Result<f64> {
        self.check_form(metric, name)?;
        if self.dtype == Dtype::U8 && metric != Metric::Cosine {
            return Ok(255.0);
        }
        let check_range = |range: Range<usize>| {
            let largest = self.slice(range.clone()).largest();
            if largest > LARGEST_VALUE || metric == Metric::Cosine {
                for number in range {
                    let row = self.row(number);
                    let largest = row.largest();
                    require!(largest.is_finite(), "row {number} of {name} holds NaN or infinity");
                    require!(
                        largest <= LARGEST_VALUE,
                        "row {number} of {name} holds a value beyond {LARGEST_VALUE:e}"
                    );
                    require!(
                        metric != Metric::Cosine || largest >= 1.0 / LARGEST_VALUE,
                        "row {number} of {name} is zero, so it has no cosine distance"
                    );
                }
            }
            Ok(largest)
        };
        if self.len <= self.task_len() {
            return check_range(0..self.len);
        }
        // Errors travel as values, so that the first bad row is the one named.
        let parts =
            parallel::map(parallel::ranges(self.len, self.task_len()), |range| Ok(check_range(range)))?;
        parts.into_iter().try_fold(0.0, |largest, part| Ok(part?.max(largest)))
    }

    /// The largest magnitude, or infinity if there is a NaN.
    pub(crate) fn largest(&self) -> f64 {
        // Without its sign, a float's bits are ordered as its magnitude, and NaN lies above infinity.
        let largest = vectorized(
            #[inline(always)]
            || match self.dtype {
                Dtype::U8 => self.bytes.iter().fold(0, |top, &value| top.max(value)).into(),
                Dtype::F32 => {
                    f32::from_bits(self.values::<f32>().iter().fold(0, |top, x| top.max(x.abs().to_bits())))
                        .into()
                }
                Dtype::F64 => {
                    f64::from_bits(self.values::<f64>().iter().fold(0, |top, x| top.max(x.abs().to_bits())))
                }
            },
        );
        if largest.is_nan() { f64::INFINITY } else { largest }
    }
}

#[inline(always)]
fn convert<S: Element, T: Element>(source: &[S], target: &mut [T]) {
    for (target, &value) in target.iter_mut().zip(source) {
        *target = T::nearest(value.into());
    }
}

pub struct Matrix {
    bytes: Buffer<u8>,
    dtype: Dtype,
    width: usize,
}

impl Matrix {
    pub fn zeroed(dtype: Dtype, len: usize, width: usize) -> Result<Self> {
        Ok(Self { bytes: Buffer::zeroed(len.saturating_mul(width * dtype.size()))?, dtype, width })
    }

    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        let len = self.bytes.len() / (self.width * self.dtype.size());
        Rows { bytes: &self.bytes, dtype: self.dtype, width: self.width, len }
    }

    pub fn values_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        assert!(T::TYPE == self.dtype);
        Ok(bytemuck::cast_slice_mut(self.bytes.edit()?))
    }

    /// Writes `rows`, converted to this matrix's type, from row `start` on, growing to fit them.
    pub(crate) fn put(&mut self, start: usize, rows: Rows) -> Result<()> {
        let (rows, row_bytes) = (rows.cast(self.dtype)?, self.rows().row_bytes());
        let place = start * row_bytes..start * row_bytes + rows.rows().bytes.len();
        self.bytes.grow_to(place.end)?[place].copy_from_slice(rows.rows().bytes);
        Ok(())
    }

    pub(crate) fn load(file: &Reader, name: &str) -> Result<Self> {
        let entry = file.entry(name)?;
        let dtype = [Dtype::U8, Dtype::F32, Dtype::F64]
            .into_iter()
            .find(|&dtype| with_element!(dtype, T => T::DTYPE) == entry.dtype);
        let (Some(dtype), &[len, width @ 1..=MOST_ROWS]) = (dtype, entry.shape.deref()) else {
            return Err(crate::Error::Corrupt(format!("{name} is not a matrix")));
        };
        intact(
            len.checked_mul(width * dtype.size()) == Some(entry.bytes),
            "a matrix does not match its shape",
        )?;
        file.bytes(name, 0..entry.bytes)?;
        Ok(Self { bytes: file.view(entry), dtype, width })
    }
}

/// Rows that had to be copied, or did not.
pub enum Held<'a> {
    Borrowed(Rows<'a>),
    Owned(Matrix),
}

impl Held<'_> {
    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        match self {
            Self::Borrowed(rows) => *rows,
            Self::Owned(matrix) => matrix.rows(),
        }
    }

    pub fn into_matrix(self) -> Result<Matrix> {
        match self {
            Self::Borrowed(rows) => rows.converted(rows.dtype),
            Self::Owned(matrix) => Ok(matrix),
        }
    }
}
