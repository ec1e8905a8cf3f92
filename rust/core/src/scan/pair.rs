//! One query against rows that are not packed: for graph walks, and for scans of one or two queries.
//!
//! The steps are those of the tile loop, but the lanes are columns, and are summed at the end.

use std::ops::Range;
use std::sync::OnceLock;

use super::kernel::{float_key, spherical};
use super::steps::{ByteGaps, ByteSquares, DifferingBits, Gaps, Squares, Step};
use super::{Kernel, Precise};
use crate::buffer::LINE;
use crate::simd::{Floats, Ints, Job, Simd, Vector, dispatch, prefetch_line, vectorized};
use crate::{Dtype, Error, Metric, Result, Rows};

/// Sums in `f32` outside this range may have overflowed or vanished, and are done again in `f64`.
const SOUND_SINGLES: Range<f32> = 1e-30..f32::INFINITY;
/// How far a sequential scan fetches ahead of itself.
const LOOKAHEAD_BYTES: usize = 4096;

/// Gives the keys of one query against any rows, on the scale of its kernel.
pub struct Ruler<'a> {
    kernel: Kernel,
    query: Rows<'a>,
    precise: OnceLock<Precise>,
}

impl<'a> Ruler<'a> {
    #[inline]
    pub fn new(kernel: Kernel, query: Rows<'a>) -> Self {
        Self { kernel, query, precise: OnceLock::new() }
    }

    /// Whether reading `rows` in place is quicker than packing them for this many queries.
    pub fn beats_tiles(queries: usize, rows: Rows) -> bool {
        let most = if rows.dtype == Dtype::U8 { 1 } else { 2 };
        queries <= most && rows.row_bytes() >= 2 * LINE
    }

    /// Writes a key for each of the numbered rows, which must be valid for the metric.
    #[inline]
    pub fn measure(&self, rows: Rows, numbers: &[u32], keys: &mut [i32]) {
        self.measure_each::<false>(rows, numbers.iter().map(|&number| number as usize), keys);
    }

    /// Writes the keys of a range of rows, which need not be valid.
    pub fn measure_range(&self, rows: Rows, range: Range<usize>, keys: &mut [i32]) -> Result<()> {
        if self.measure_each::<true>(rows, range, keys) {
            return Ok(());
        }
        rows.check(self.kernel.metric, "X")?;
        Err(Error::Invalid("X changed while it was being searched".into()))
    }

    /// Returns whether every score was a number.
    #[inline]
    fn measure_each<const SEQUENTIAL: bool>(
        &self,
        rows: Rows,
        numbers: impl Iterator<Item = usize> + Clone,
        keys: &mut [i32],
    ) -> bool {
        let Kernel { metric, lanes, .. } = self.kernel;
        let native = rows.dtype == lanes && self.query.dtype == lanes;
        let sums =
            Sums::<_, SEQUENTIAL> { metric, query: self.query.bytes(), rows, numbers: numbers.clone(), keys };
        let by_sums = match (lanes, metric) {
            (_, Metric::SphericalHamming) => {
                sums.spherical();
                return true;
            }
            (Dtype::F64, _) | (_, Metric::Cosine | Metric::InnerProduct) => false,
            _ => native,
        };
        if by_sums {
            dispatch(sums);
            if lanes == Dtype::U8 {
                return true;
            }
        }
        let mut valid = true;
        for (nth, number) in numbers.enumerate() {
            if by_sums && SOUND_SINGLES.contains(&f32::from_bits(keys[nth] as u32)) {
                continue;
            }
            if SEQUENTIAL {
                let row = rows.row(number).bytes();
                row.iter()
                    .step_by(LINE)
                    .for_each(|byte| prefetch_line((byte as *const u8).wrapping_add(LOOKAHEAD_BYTES)));
            }
            let score = self.precise.get_or_init(|| Precise::new(metric, self.query)).score(rows.row(number));
            valid &= score.is_finite();
            keys[nth] = self.kernel.key(score);
        }
        valid
    }
}

struct Sums<'a, I, const SEQUENTIAL: bool> {
    metric: Metric,
    query: &'a [u8],
    rows: Rows<'a>,
    numbers: I,
    keys: &'a mut [i32],
}

impl<I: Iterator<Item = usize>, const SEQUENTIAL: bool> Job for Sums<'_, I, SEQUENTIAL> {
    type Output = ();

    #[inline(always)]
    #[allow(clippy::redundant_closure_for_method_calls, reason = "the closures must be inlined")]
    fn run<S: Simd>(self) {
        macro_rules! each {
            ($step:ty, |$total:ident| $key:expr) => {
                self.each::<S::Ints, $step>(
                    #[inline(always)]
                    |$total| $key,
                )
            };
        }
        match (self.rows.dtype, self.metric) {
            (Dtype::U8, Metric::Hamming) => each!(DifferingBits<S::Ints>, |total| total.sum()),
            (Dtype::U8, Metric::Manhattan) => each!(ByteGaps<S::Ints>, |total| total.sum()),
            (Dtype::U8, _) => each!(ByteSquares<S::Ints>, |total| total.sum()),
            (_, Metric::Manhattan) => each!(Gaps<S::F32>, |total| total.sum().to_bits() as i32),
            _ => each!(Squares<S::F32>, |total| total.sum().to_bits() as i32),
        }
    }
}

impl<I: Iterator<Item = usize>, const SEQUENTIAL: bool> Sums<'_, I, SEQUENTIAL> {
    #[inline(always)]
    fn each<V: Ints, K: Step>(self, key: impl Fn(K::V) -> i32) {
        let (size, row_bytes, all) = (size_of::<V>(), self.query.len(), self.rows.bytes());
        let (paired, whole) = (row_bytes / (2 * size) * (2 * size), row_bytes / size * size);
        assert!(size == size_of::<K::V>() && row_bytes == self.rows.row_bytes());
        let query_rest = last_vector::<V, K::V>(&self.query[whole..], row_bytes - whole);
        for (slot, number) in self.keys.iter_mut().zip(self.numbers) {
            let onwards = &all[number * row_bytes..];
            let (row, query) = (onwards[..row_bytes].as_ptr(), self.query.as_ptr());
            let (mut even, mut odd) = (K::V::zero(), K::V::zero());
            macro_rules! step {
                ($total:ident, $at:expr) => {{
                    if SEQUENTIAL {
                        prefetch_line(row.wrapping_add($at + LOOKAHEAD_BYTES));
                    }
                    // SAFETY: the row and the query have `row_bytes`, and the vector ends by `whole`.
                    $total = unsafe {
                        K::step($total, K::V::load(row.add($at).cast()), K::V::load(query.add($at).cast()))
                    };
                }};
            }
            let mut at = 0;
            while at < paired {
                step!(even, at);
                step!(odd, at + size);
                at += 2 * size;
            }
            if paired < whole {
                step!(even, paired);
            }
            if whole < row_bytes {
                odd = K::step(odd, last_vector::<V, K::V>(&onwards[whole..], row_bytes - whole), query_rest);
            }
            *slot = key(even.add(odd));
        }
    }

    fn spherical(self) {
        vectorized(
            #[inline(always)]
            || {
                for (slot, number) in self.keys.iter_mut().zip(self.numbers) {
                    let (mut differing, mut set) = (0, 0);
                    let mut count = |a: u64, b: u64| {
                        differing += (a ^ b).count_ones() as i32;
                        set += (a.count_ones() + b.count_ones()) as i32;
                    };
                    let (row, query) = (self.rows.row(number).bytes().as_chunks(), self.query.as_chunks());
                    row.0
                        .iter()
                        .zip(query.0)
                        .for_each(|(&a, &b)| count(u64::from_ne_bytes(a), u64::from_ne_bytes(b)));
                    row.1.iter().zip(query.1).for_each(|(&a, &b)| count(a.into(), b.into()));
                    *slot = float_key(spherical(differing, set));
                }
            },
        )
    }
}

/// The first `kept` of `bytes`, fewer than a vector, with zeros after them.
#[inline(always)]
fn last_vector<V: Ints, Out: Vector>(bytes: &[u8], kept: usize) -> Out {
    static MASKS: [[u8; LINE]; 2] = [[255; LINE], [0; LINE]];
    let mut copy = [0; LINE];
    let source = if bytes.len() >= size_of::<V>() {
        bytes
    } else {
        copy[..kept].copy_from_slice(&bytes[..kept]);
        &copy
    };
    let mask = &MASKS.as_flattened()[LINE - kept..];
    // SAFETY: both hold at least a vector, and any bits are a valid vector of the same size.
    unsafe { std::mem::transmute_copy(&V::load(source.as_ptr().cast()).and(V::load(mask.as_ptr().cast()))) }
}
