//! The distance computer: one query against unpacked rows, for graph walks and scans of one or two queries.
//!
//! The steps are those of the tile loop, but the lanes are columns, and are summed at the end.

use std::ops::Range;
use std::sync::OnceLock;

use super::kernel::{Lanes, float_key};
use super::steps::{ByteL1, ByteSquaredL2, Hamming, L1, Signed, SquaredL2, Step};
use super::{Kernel, Precise};
use crate::buffer::LINE;
use crate::metric::{Divisor, Formula, Scaling};
use crate::simd::{Floats, Ints, Job, Simd, Vector, dispatch, prefetch_line, vectorized};
use crate::{Dtype, Error, Metric, Result, Rows};

/// How far a sequential scan fetches ahead of itself.
const LOOKAHEAD_BYTES: usize = 4096;

/// Longer rows are fetched a few at a time while they are measured, since the processor drops a flood of requests.
const LONGEST_FETCHED_AT_ONCE: usize = 8 * LINE;
const LOOKAHEAD_ROWS: usize = 8;

/// Gives the keys of one query against any rows, on the scale of its kernel.
pub struct DistanceComputer<'a> {
    kernel: Kernel,
    query: Rows<'a>,
    precise: OnceLock<Precise>,
}

impl<'a> DistanceComputer<'a> {
    #[inline]
    pub fn new(kernel: Kernel, query: Rows<'a>) -> Self {
        Self { kernel, query, precise: OnceLock::new() }
    }

    /// Whether reading `rows` in place is quicker than packing them for this many queries.
    pub fn beats_tiles(metric: Metric, queries: usize, rows: Rows) -> bool {
        if queries == 1 && is_one_word(metric.formula(), rows) {
            return true;
        }
        let (most, narrowest) = if rows.dtype.size() == 1 { (1, 2 * LINE) } else { (2, queries * LINE) };
        queries <= most && rows.row_bytes() >= narrowest
    }

    /// Starts loading the numbered rows, as far as [`Self::measure`] does not see to that.
    #[inline(always)]
    pub fn fetch(rows: Rows, numbers: &[u32]) {
        let (all, row_bytes) = (rows.bytes().as_ptr(), rows.row_bytes());
        let at_once = if row_bytes > LONGEST_FETCHED_AT_ONCE { LOOKAHEAD_ROWS } else { numbers.len() };
        let rows = numbers.iter().take(at_once).map(|&number| all.wrapping_add(number as usize * row_bytes));
        // Codes have these widths, and a loop of a known length is a few instructions.
        match row_bytes {
            LINE => rows.for_each(|row| fetch_row(row, LINE)),
            128 => rows.for_each(|row| fetch_row(row, 128)),
            192 => rows.for_each(|row| fetch_row(row, 192)),
            _ => rows.for_each(|row| fetch_row(row, row_bytes)),
        }
    }

    /// Writes a key for each of the numbered rows, which must be valid for the metric.
    #[inline]
    pub fn measure(&self, rows: Rows, numbers: &[u32], keys: &mut [i32]) {
        self.measure_each::<false>(rows, |nth| numbers[nth] as usize, &mut keys[..numbers.len()]);
    }

    /// Writes the keys of a range of rows, which need not be valid.
    pub fn measure_range(&self, rows: Rows, range: Range<usize>, keys: &mut [i32]) -> Result<()> {
        if self.measure_each::<true>(rows, |nth| range.start + nth, &mut keys[..range.len()]) {
            return Ok(());
        }
        rows.check(self.kernel.metric, "X")?;
        Err(Error::Invalid("X changed while it was being searched".into()))
    }

    /// Fills `keys`, and returns whether every score was a number.
    #[inline]
    fn measure_each<const SEQUENTIAL: bool>(
        &self,
        rows: Rows,
        number: impl Fn(usize) -> usize + Copy,
        keys: &mut [i32],
    ) -> bool {
        let Kernel { metric, lanes, .. } = self.kernel;
        let sums = Sums::<_, SEQUENTIAL> {
            formula: metric.formula(),
            query: self.query.bytes(),
            rows,
            number,
            keys,
        };
        if let Some(divisor) = metric.divisor() {
            sums.ratios(divisor);
            return true;
        }
        let dtype = self.kernel.dtype();
        let native = rows.dtype == dtype && self.query.dtype == dtype && lanes != Lanes::F64;
        if native && dispatch(sums) {
            return true;
        }
        let precise = self.precise.get_or_init(|| Precise::new(metric, self.query));
        let (mut numbers, mut scores, mut valid) = ([0; 64], [0.0; 64], true);
        for (run, keys) in keys.chunks_mut(numbers.len()).enumerate() {
            (0..keys.len()).for_each(|nth| numbers[nth] = number(run * 64 + nth) as u32);
            precise.score(rows, &numbers[..keys.len()], &mut scores);
            for (key, score) in keys.iter_mut().zip(scores) {
                (*key, valid) = (self.kernel.key(score), valid & score.is_finite());
            }
        }
        valid
    }
}

struct Sums<'a, F, const SEQUENTIAL: bool> {
    formula: Formula,
    query: &'a [u8],
    rows: Rows<'a>,
    /// The row behind each key.
    number: F,
    keys: &'a mut [i32],
}

impl<F: Fn(usize) -> usize, const SEQUENTIAL: bool> Job for Sums<'_, F, SEQUENTIAL> {
    /// False if the rows must be scored precisely: the formula has no step here, or a sum is not finite.
    type Output = bool;

    #[inline(always)]
    fn run<S: Simd>(mut self) -> bool {
        macro_rules! each {
            ($step:ty, $keys:ident) => {
                self.each::<S::Ints, $step>(
                    #[inline(always)]
                    |totals| $keys(totals),
                )
            };
        }
        if is_one_word(self.formula, self.rows) {
            let (query, all) =
                (bytemuck::pod_read_unaligned::<u64>(self.query), self.rows.bytes().as_chunks().0);
            let distance = |row: &[u8; 8]| (u64::from_ne_bytes(*row) ^ query).count_ones() as i32;
            match SEQUENTIAL {
                true => self
                    .keys
                    .iter_mut()
                    .zip(&all[(self.number)(0)..])
                    .for_each(|(key, row)| *key = distance(row)),
                false => {
                    (0..).zip(self.keys).for_each(|(nth, key)| *key = distance(&all[(self.number)(nth)]))
                }
            }
            return true;
        }
        match (self.formula, self.rows.dtype) {
            (Formula::SquaredL2(Scaling::None), Dtype::U8) => {
                each!(ByteSquaredL2<S::Ints>, whole_keys)
            }
            (Formula::SquaredL2(Scaling::None), Dtype::I8) => {
                each!(Signed<ByteSquaredL2<S::Ints>>, whole_keys)
            }
            (Formula::SquaredL2(Scaling::None), _) => {
                each!(SquaredL2<S::F32>, float_keys)
            }
            (Formula::L1, Dtype::U8) => each!(ByteL1<S::Ints>, whole_keys),
            (Formula::L1, Dtype::I8) => each!(Signed<ByteL1<S::Ints>>, whole_keys),
            (Formula::L1, _) => each!(L1<S::F32>, float_keys),
            (Formula::Hamming(_), _) => each!(Hamming<S::Ints>, whole_keys),
            (Formula::SquaredL2(Scaling::Unit | Scaling::CentredUnit) | Formula::NegatedDot, _) => {
                return false;
            }
        }
        self.rows.dtype.size() == 1
            || self.keys.iter().fold(0, |top, &key| top.max(key as u32)) < f32::INFINITY.to_bits()
    }
}

impl<F: Fn(usize) -> usize, const SEQUENTIAL: bool> Sums<'_, F, SEQUENTIAL> {
    /// Takes four rows at a time, which share each load of the query.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices keep the totals in registers")]
    fn each<V: Ints, K: Step>(&mut self, keys_of: impl Fn([K::V; 4]) -> [i32; 4]) {
        let (size, row_bytes, all, count) =
            (size_of::<V>(), self.query.len(), self.rows.bytes(), self.keys.len());
        let (whole, rest) = (row_bytes / size * size, row_bytes % size);
        assert!(size == size_of::<K::V>() && row_bytes == self.rows.row_bytes());
        let query_rest =
            if rest > 0 { last_vector::<V, K::V>(&self.query[whole..], rest) } else { K::V::zero() };
        for first in (0..count).step_by(4) {
            let (mut rows, mut totals) = ([all; 4], [K::V::zero(); 4]);
            for n in 0..4 {
                rows[n] = &all[(self.number)((first + n).min(count - 1)) * row_bytes..];
                assert!(rows[n].len() >= row_bytes);
            }
            if !SEQUENTIAL && row_bytes > LONGEST_FETCHED_AT_ONCE {
                for later in first + LOOKAHEAD_ROWS..count.min(first + LOOKAHEAD_ROWS + 4) {
                    fetch_row(all.as_ptr().wrapping_add((self.number)(later) * row_bytes), row_bytes);
                }
            }
            let (mut at, ahead) = (0, rows[0].as_ptr().wrapping_add(LOOKAHEAD_BYTES.max(4 * row_bytes)));
            while at < whole {
                // SAFETY: the rows and the query have `row_bytes`, and the vector ends by `whole`.
                let query = unsafe { K::V::load(self.query.as_ptr().add(at).cast()) };
                for n in 0..4 {
                    totals[n] =
                        K::step(totals[n], unsafe { K::V::load(rows[n].as_ptr().add(at).cast()) }, query);
                    if SEQUENTIAL && n * size % LINE == 0 {
                        prefetch_line(ahead.wrapping_add(4 * at + n * size));
                    }
                }
                at += size;
            }
            for n in (0..4).filter(|_| rest > 0) {
                totals[n] = K::step(totals[n], last_vector::<V, K::V>(&rows[n][whole..], rest), query_rest);
            }
            let keys = keys_of(totals);
            match self.keys[first..].first_chunk_mut() {
                Some(whole) => *whole = keys,
                None => (0..3).for_each(|n| self.keys[(first + n).min(count - 1)] = keys[n]),
            }
        }
    }

    fn ratios(self, divisor: Divisor) {
        vectorized(
            #[inline(always)]
            || {
                for (nth, slot) in self.keys.iter_mut().enumerate() {
                    let (mut differing, mut set) = (0, 0);
                    let mut count = |a: u64, b: u64| {
                        differing += (a ^ b).count_ones() as i32;
                        set += (a.count_ones() + b.count_ones()) as i32;
                    };
                    let (row, query) =
                        (self.rows.row((self.number)(nth)).bytes().as_chunks(), self.query.as_chunks());
                    row.0
                        .iter()
                        .zip(query.0)
                        .for_each(|(&a, &b)| count(u64::from_ne_bytes(a), u64::from_ne_bytes(b)));
                    row.1.iter().zip(query.1).for_each(|(&a, &b)| count(a.into(), b.into()));
                    *slot = float_key(divisor.ratio(differing, set));
                }
            },
        )
    }
}

/// Starts loading a row of a matrix that begins on a cache line.
#[inline(always)]
fn fetch_row(row: *const u8, bytes: usize) {
    (0..bytes.div_ceil(LINE)).for_each(|line| prefetch_line(row.wrapping_add(line * LINE)));
    if !bytes.is_multiple_of(LINE) {
        prefetch_line(row.wrapping_add(bytes - 1));
    }
}

/// The sums of four vectors. Zipping them first lets one reduction serve all.
#[inline(always)]
fn whole_keys<V: Ints>([a, b, c, d]: [V; 4]) -> [i32; 4] {
    #[inline(always)]
    fn folded<V: Ints>(first: V, second: V) -> V {
        let (low, high) = first.zip(second);
        low.add(high)
    }
    let mut lanes = [[0; 4]; 4];
    folded(folded(a, c), folded(b, d)).write(lanes.as_flattened_mut());
    std::array::from_fn(|n| lanes[..V::LANES / 4].iter().fold(0, |sum: i32, four| sum.wrapping_add(four[n])))
}

#[inline(always)]
fn float_keys<V: Floats<Scalar = f32>>([a, b, c, d]: [V; 4]) -> [i32; 4] {
    bytemuck::cast([a.sum(), b.sum(), c.sum(), d.sum()])
}

/// Whether rows are 64-bit codes, for which a plain loop beats both packing and vectors of columns.
#[inline(always)]
fn is_one_word(formula: Formula, rows: Rows) -> bool {
    matches!(formula, Formula::Hamming(None)) && rows.row_bytes() == size_of::<u64>()
}

/// The first `kept` of `bytes`, fewer than a vector, with zeros after them.
#[inline(always)]
fn last_vector<V: Ints, Out: Vector>(bytes: &[u8], kept: usize) -> Out {
    static MASKS: [[u8; LINE]; 2] = [[255; LINE], [0; LINE]];
    #[cold]
    fn padded(bytes: &[u8]) -> [u8; LINE] {
        std::array::from_fn(|nth| bytes.get(nth).copied().unwrap_or(0))
    }
    let source = if bytes.len() >= size_of::<V>() { bytes } else { &padded(bytes) };
    let mask = &MASKS.as_flattened()[LINE - kept..];
    // SAFETY: both hold at least a vector, and any bits are a valid vector of the same size.
    unsafe { std::mem::transmute_copy(&V::load(source.as_ptr().cast()).and(V::load(mask.as_ptr().cast()))) }
}
