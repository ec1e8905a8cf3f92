//! How far the key of an inexact kernel can be from the precise score.

use crate::metric::{Formula, Scaling};
use crate::scan::{Kernel, Lanes};
use crate::{Metric, Rows};

/// Keys above this mark rows that are filtered out.
pub const NO_LIMIT: i32 = i32::MAX - 1;

/// The true length lies within `absolute + relative * |length|` of `length = unit * x + shift`, where `x` is
/// the key's score, or its root for a sum of squares: errors obey the triangle inequality only in lengths.
#[derive(Clone, Copy)]
pub struct Bound {
    pub unit: f64,
    pub shift: f64,
    pub absolute: f64,
    pub relative: f64,
    /// Gives up the guarantee for the error that is likely: see [`Self::error`].
    pub only_likely: bool,
}

impl Bound {
    /// For rows and a query that were moved by at most `absolute` in all, and then scored exactly.
    pub fn perturbed(metric: Metric, width: usize, unit: f64, shift: f64, absolute: f64) -> Self {
        let rounding = (width + 16) as f64 * f64::EPSILON;
        // The precise cosine is itself rounded near 1, which shows as the root of that in a length.
        let absolute = absolute + if metric.normalizes_rows() { 2.0 * rounding.sqrt() } else { 0.0 };
        Self { unit, shift, absolute: absolute * (1.0 + 1e-9), relative: 4.0 * rounding, only_likely: false }
    }

    /// For a float kernel, over rows with no value beyond `largest`.
    pub fn rounded(kernel: Kernel, query: Rows, largest: f64) -> Self {
        let (width, single) = (query.width as f64, f64::from(f32::EPSILON));
        let per_sum = (width + 4.0) * if kernel.lanes == Lanes::F32 { single } else { 2.0 * f64::EPSILON };
        let vanishing = width * f64::from(f32::MIN_POSITIVE);
        let absolute = match kernel.metric.formula() {
            Formula::L1 => vanishing,
            Formula::NegatedDot => vanishing + per_sum * largest * width * query.largest(),
            Formula::SquaredL2(Scaling::Unit | Scaling::CentredUnit) => 2.0 * single,
            Formula::SquaredL2(Scaling::None) => vanishing.sqrt(),
            Formula::Hamming(_) => unreachable!("bits have no float kernel"),
        };
        // Cancellation makes the error of an inner product absolute; only the key's own rounding is left.
        let relative = single + if kernel.metric.is_product() { 0.0 } else { per_sum };
        Self { relative, ..Self::perturbed(kernel.metric, query.width, 1.0, 0.0, absolute) }
    }

    /// The highest key that a row can have if it is truly no farther than some row with this key.
    #[inline]
    pub fn widen(&self, kernel: Kernel, key: i32) -> i32 {
        let length = self.unit * root(kernel, kernel.score(key)) + self.shift;
        self.limit_of_length(kernel, length + self.error(length) + self.relative * length.abs())
    }

    /// Whether rows at this precise score are too close for the keys to tell them apart.
    pub fn cannot_resolve(&self, kernel: Kernel, score: f64) -> bool {
        score != 0.0 && root(kernel, score).abs() < 2.0 * self.absolute
    }

    /// The highest key that a row can have if its precise score is at most `score`.
    #[inline]
    pub fn limit(&self, kernel: Kernel, score: f64) -> i32 {
        self.limit_of_length(kernel, root(kernel, score))
    }

    /// Rounding errors point in all directions. Their part along the line between two rows has a standard
    /// deviation of 0.4 units at any width, and the rest adds only as the side of a right triangle does.
    #[inline]
    fn error(&self, length: f64) -> f64 {
        let likely = || 2.5 * self.unit + self.absolute * self.absolute / (2.0 * length);
        if self.only_likely { self.absolute.min(likely()) } else { self.absolute }
    }

    #[inline]
    fn limit_of_length(&self, kernel: Kernel, length: f64) -> i32 {
        let length = length + self.error(length);
        let x = (length + 2.0 * self.relative * length.abs() - self.shift) / self.unit;
        let score = if kernel.metric.is_squared() { x * x } else { x };
        // NaN comes only from keys that overflowed, which say nothing.
        if score.is_nan() { NO_LIMIT } else { kernel.key(score).saturating_add(1).min(NO_LIMIT) }
    }
}

#[inline]
fn root(kernel: Kernel, score: f64) -> f64 {
    if kernel.metric.is_squared() { score.max(0.0).sqrt() } else { score }
}
