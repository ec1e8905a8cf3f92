//! Refuses rows that a metric is not defined for, and says which.

use std::ops::Range;

use super::{Dtype, Element, MOST_ROWS, Rows};
use crate::simd::vectorized;
use crate::{Metric, Result, f16, parallel, require, with_element};

/// Products of squared lengths must fit `f64`.
const LARGEST_VALUE: f64 = 1e70;

impl Rows<'_> {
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
        if self.dtype.size() == 1 && !metric.normalizes_rows() {
            return Ok(255.0);
        }
        let check_range = |range: Range<usize>| {
            let largest = self.slice(range.clone()).largest();
            if largest > LARGEST_VALUE || metric.normalizes_rows() {
                for number in range {
                    let row = self.row(number);
                    let largest = row.largest();
                    require!(largest.is_finite(), "row {number} of {name} holds NaN or infinity");
                    require!(
                        largest <= LARGEST_VALUE,
                        "row {number} of {name} holds a value beyond {LARGEST_VALUE:e}"
                    );
                    require!(
                        !metric.normalizes_rows() || largest >= 1.0 / LARGEST_VALUE,
                        "row {number} of {name} is zero, so it has no {} distance",
                        metric.name()
                    );
                    require!(
                        !(metric.centres_rows() && row.is_constant()),
                        "row {number} of {name} is constant, so it has no correlation"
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

    /// Whether the values differ by too little to be scaled to unit length once their mean is gone.
    fn is_constant(&self) -> bool {
        with_element!(self.dtype, T => {
            let values = self.values::<T>();
            values.iter().all(|value| (value.widened() - values[0].widened()).abs() < 1.0 / LARGEST_VALUE)
        })
    }

    /// The largest magnitude, or infinity if there is a NaN.
    pub(crate) fn largest(&self) -> f64 {
        // Without its sign, a float's bits are ordered as its magnitude, and NaN lies above infinity.
        let largest = vectorized(
            #[inline(always)]
            || match self.dtype {
                Dtype::U8 => self.bytes.iter().fold(0, |top, &value| top.max(value)).into(),
                Dtype::I8 => self.values::<i8>().iter().fold(0, |top, x| top.max(x.unsigned_abs())).into(),
                Dtype::F16 => {
                    let magnitudes = self.values::<f16>().iter().map(|x| x.to_bits() & 0x7fff);
                    f16::from_bits(magnitudes.fold(0, u16::max)).widened()
                }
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
