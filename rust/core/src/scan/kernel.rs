//! What is computed in the lanes, and what the resulting keys mean.

use crate::metric::Formula;
use crate::{Dtype, Metric, Rows};

/// Byte kernels stay within `i32` up to this many columns.
pub const WIDEST_BYTES: usize = 16_384;
/// Beyond these, sums in `f32` could overflow or lose all their digits.
const WIDEST_SINGLES: usize = 100_000;
const LARGEST_SINGLE: f64 = 1e15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub metric: Metric,
    pub lanes: Lanes,
    /// Whether rows and queries are `i8`, each of which is scored as the byte that is 128 more.
    pub signed: bool,
    /// For inner products of bytes: each byte of a query stands for its value minus 128.
    pub signed_queries: bool,
}

/// The types that the tile loop computes in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lanes {
    U8,
    F32,
    F64,
}

/// What the part of a byte score that depends on one row alone is made from.
#[derive(Clone, Copy, PartialEq)]
pub enum Bias {
    SquaredNorm,
    Sum,
    Popcount,
}

impl Kernel {
    pub fn new(metric: Metric, lanes: Lanes) -> Self {
        Self { metric, lanes, signed: false, signed_queries: false }
    }

    /// The narrowest kernel that takes values of `dtype`, none of them larger than `largest`, as they are.
    pub fn fitting(metric: Metric, dtype: Dtype, width: usize, largest: f64) -> Self {
        let bytes_suffice = dtype.size() == 1 && !metric.normalizes_rows() && width <= WIDEST_BYTES;
        if bytes_suffice || metric.counts_bits() {
            let signed = dtype == Dtype::I8;
            Self { metric, lanes: Lanes::U8, signed, signed_queries: signed }
        } else if dtype < Dtype::F64 && width <= WIDEST_SINGLES && largest <= LARGEST_SINGLE {
            Self::new(metric, Lanes::F32)
        } else {
            Self::new(metric, Lanes::F64)
        }
    }

    /// [`Self::fitting`] where the scores are the result, so that they must neither vanish nor drift.
    pub fn for_distances(metric: Metric, dtype: Dtype, width: usize, largest: f64) -> Self {
        let tiny = 0.0 < largest && largest < 1.0 / LARGEST_SINGLE;
        Self::fitting(metric, if tiny || width > WIDEST_BYTES { Dtype::F64 } else { dtype }, width, largest)
    }

    /// [`Self::for_distances`] among all `sets`, in bytes if they hold nothing else, as OpenCV's SIFT does.
    pub fn for_sets(metric: Metric, sets: &[Rows], largest: f64) -> Self {
        let (dtype, width) = (
            sets.iter().map(|set| set.dtype).reduce(Dtype::join).unwrap_or(Dtype::U8),
            sets.last().map_or(0, |set| set.width),
        );
        let in_bytes = Self::fitting(metric, Dtype::U8, width, largest);
        if in_bytes.lanes == Lanes::U8 && sets.iter().all(|set| set.fits(Dtype::U8)) {
            return in_bytes;
        }
        Self::for_distances(metric, dtype, width, largest)
    }

    /// The type that values are converted to before they are scored.
    #[inline(always)]
    pub fn dtype(self) -> Dtype {
        match self.lanes {
            Lanes::U8 if self.signed => Dtype::I8,
            Lanes::U8 => Dtype::U8,
            Lanes::F32 => Dtype::F32,
            Lanes::F64 => Dtype::F64,
        }
    }

    /// The bytes in a lane.
    #[inline(always)]
    pub fn word_bytes(self) -> usize {
        self.dtype().size().max(4)
    }

    /// The lanes that a row of `width` columns takes.
    #[inline(always)]
    pub fn words(self, width: usize) -> usize {
        if self.lanes == Lanes::U8 { width.div_ceil(4) } else { width }
    }

    /// The term of its own that each row carries, in one more word.
    #[inline(always)]
    pub fn bias(self) -> Option<Bias> {
        let of_bytes = match self.metric.formula() {
            Formula::SquaredL2(_) => Some(Bias::SquaredNorm),
            Formula::NegatedDot => Some(Bias::Sum),
            Formula::Hamming(divisor) => divisor.map(|_| Bias::Popcount),
            Formula::L1 => None,
        };
        of_bytes.filter(|_| self.lanes == Lanes::U8)
    }

    #[inline(always)]
    pub fn has_bias(self) -> bool {
        self.bias().is_some()
    }

    #[inline(always)]
    pub fn has_float_keys(self) -> bool {
        self.lanes != Lanes::U8 || self.metric.divisor().is_some()
    }

    /// Whether the tile's totals are keys as they stand: integers, or singles that cannot be negative.
    #[inline(always)]
    pub fn sums_are_keys(self) -> bool {
        match self.lanes {
            Lanes::U8 => self.metric.divisor().is_none(),
            Lanes::F32 => !self.metric.is_product(),
            Lanes::F64 => false,
        }
    }

    /// What one step of an integer key is worth. Inner products share the loop of squared distances.
    #[inline(always)]
    pub fn key_unit(self) -> f64 {
        if self.metric.is_product() { 0.5 } else { 1.0 }
    }

    #[inline(always)]
    pub fn score(self, key: i32) -> f64 {
        if self.has_float_keys() { key_float(key).into() } else { f64::from(key) * self.key_unit() }
    }

    /// The key of the nearest score that has one.
    #[inline(always)]
    pub fn key(self, score: f64) -> i32 {
        if self.has_float_keys() { float_key(score as f32) } else { (score / self.key_unit()) as i32 }
    }

    /// The cost of one pair, in bytes scored. Even the narrowest pair has to be stored and compared.
    pub fn pair_work(self, width: usize) -> usize {
        width * self.dtype().size() + 8
    }
}

/// Maps floats to integers in the same order.
#[inline(always)]
pub fn float_key(value: f32) -> i32 {
    flip_negatives(value.to_bits() as i32)
}

#[inline(always)]
pub fn key_float(key: i32) -> f32 {
    f32::from_bits(flip_negatives(key) as u32)
}

#[inline(always)]
fn flip_negatives(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}
