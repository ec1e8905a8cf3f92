//! Rows that own their memory.

use std::ops::Deref;

use super::{Dtype, Element, MOST_ROWS, Rows};
use crate::buffer::Buffer;
use crate::error::intact;
use crate::file::{Reader, Stored};
use crate::{Result, with_element};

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

    pub(super) fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        self.bytes.edit()
    }

    pub fn values_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        assert!(T::TYPE == self.dtype);
        Ok(bytemuck::cast_slice_mut(self.bytes.edit()?))
    }

    /// Turns `i8` into the `u8` that is 128 more, or back.
    pub(crate) fn with_sign_flipped(mut self) -> Result<Self> {
        self.bytes.edit()?.iter_mut().for_each(|byte| *byte ^= 128);
        Ok(Self { dtype: if self.dtype == Dtype::I8 { Dtype::U8 } else { Dtype::I8 }, ..self })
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
        let dtype = Dtype::ALL.into_iter().find(|&dtype| with_element!(dtype, T => T::DTYPE) == entry.dtype);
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
pub enum CowRows<'a> {
    Borrowed(Rows<'a>),
    Owned(Matrix),
}

impl CowRows<'_> {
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
