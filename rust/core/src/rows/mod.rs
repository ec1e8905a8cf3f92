//! Row-major matrices of any element type, borrowed and owned.

mod check;
mod element;
mod matrix;

use std::ops::Range;

pub use element::{Dtype, Element};
pub use matrix::{CowRows, Matrix};

use crate::file::{Stored, Writer};
use crate::simd::{prefetch, vectorized};
use crate::{Result, parallel, with_element};

/// Scans number rows with `u32`, and keep the top values for marks.
pub const MOST_ROWS: usize = u32::MAX as usize - 1024;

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

    /// The rows of a task that is about a megabyte of memory traffic.
    pub(crate) fn task_len(&self) -> usize {
        ((1 << 20) / self.row_bytes()).max(1)
    }

    pub fn gather(&self, numbers: &[u32]) -> Result<Matrix> {
        let mut picked = Matrix::zeroed(self.dtype, numbers.len(), self.width)?;
        let (row_bytes, task_len) = (self.row_bytes(), self.task_len());
        let tasks = picked.bytes_mut()?.chunks_mut(task_len * row_bytes).zip(numbers.chunks(task_len));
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
        with_element!(self.dtype, Given => vectorized(#[inline(always)] || convert(self.values::<Given>(), target)))
    }

    /// These rows as `dtype`, copied only if they have another type.
    pub fn cast(&self, dtype: Dtype) -> Result<CowRows<'a>> {
        Ok(if dtype == self.dtype {
            CowRows::Borrowed(*self)
        } else {
            CowRows::Owned(self.converted(dtype)?)
        })
    }

    /// These rows as `dtype` if that holds every value exactly, and otherwise as they are.
    pub fn narrowed(&self, dtype: Dtype) -> Result<CowRows<'a>> {
        if (self.dtype, dtype, self.len) != (Dtype::F32, Dtype::U8, 1) {
            return self.cast(if self.fits(dtype) { dtype } else { self.dtype });
        }
        // For one query, two passes through doubles would be a thirtieth of its search.
        let mut bytes = Matrix::zeroed(dtype, 1, self.width)?;
        let pairs = bytes.values_mut::<u8>()?.iter_mut().zip(self.values::<f32>());
        let fits = vectorized(
            #[inline(always)]
            || {
                pairs.fold(true, |fits, (byte, &value)| {
                    // Adding 2^23 leaves a whole number in the low bits.
                    *byte = (value + 8_388_608.0).to_bits() as u8;
                    fits & (f32::from(*byte) == value)
                })
            },
        );
        Ok(if fits { CowRows::Owned(bytes) } else { CowRows::Borrowed(*self) })
    }

    /// Whether `dtype` holds every value exactly.
    pub fn fits(&self, dtype: Dtype) -> bool {
        #[inline(always)]
        fn all_fit<S: Element, T: Element>(values: &[S]) -> bool {
            let fits = |&value: &S| T::nearest(value.widened()).widened() == value.widened();
            values.chunks(256).all(|chunk| chunk.iter().fold(true, |all, value| all & fits(value)))
        }
        dtype.join(self.dtype) == dtype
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
}

#[inline(always)]
fn convert<S: Element, T: Element>(source: &[S], target: &mut [T]) {
    for (target, &value) in target.iter_mut().zip(source) {
        *target = T::nearest(value.widened());
    }
}
