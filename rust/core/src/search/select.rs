//! Picks low keys with vector comparisons and few branches. Slices of keys come in whole blocks.

use std::hint::select_unpredictable;

use crate::scan::{BLOCK, LONGEST_STRIP};
use crate::simd::{Ints, vectorized};

/// The columns of a strip whose keys are at most a limit, in order.
///
/// They are counted first and then visited in one loop, since a loop for each word of the mask would
/// be mispredicted about once a column.
pub struct Passing {
    /// The words of the mask that are not zero, and the column at which each starts.
    words: [u64; LONGEST_STRIP / 64 + 1],
    starts: [u16; LONGEST_STRIP / 64 + 1],
    pub count: usize,
}

impl Passing {
    #[inline(always)]
    pub fn new<V: Ints>(keys: &[i32], limit: i32) -> Self {
        let (mut passing, mut used) = (Self { words: [0; _], starts: [0; _], count: 0 }, 0);
        for (nth, run) in keys.chunks(64).enumerate() {
            let word = at_most::<V>(run, limit);
            (passing.words[used], passing.starts[used]) = (word, (nth * 64) as u16);
            used += usize::from(word != 0);
            passing.count += word.count_ones() as usize;
        }
        passing
    }

    #[inline(always)]
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        let (mut nth, mut word) = (0, self.words[0]);
        (0..self.count).map(
            #[inline(always)]
            move |_| {
                let (column, rest) =
                    (usize::from(self.starts[nth]) + word.trailing_zeros() as usize, word & (word - 1));
                word = select_unpredictable(rest == 0, self.words[nth + 1], rest);
                nth += usize::from(rest == 0);
                column
            },
        )
    }
}

/// The first column whose key is at most `limit`. There must be one.
#[inline(always)]
pub fn first_at_most<V: Ints>(keys: &[i32], limit: i32) -> usize {
    let mut first = usize::MAX;
    for (nth, run) in keys.chunks(64).enumerate().rev() {
        let columns = at_most::<V>(run, limit);
        first = select_unpredictable(columns != 0, nth * 64 + columns.trailing_zeros() as usize, first);
    }
    first
}

/// One bit for each of up to 64 keys.
#[inline(always)]
fn at_most<V: Ints>(keys: &[i32], limit: i32) -> u64 {
    #[inline(always)]
    fn bits<V: Ints>(keys: &[i32], limit: V) -> u64 {
        let mut columns = 0;
        for (nth, vector) in keys.chunks_exact(V::LANES).enumerate() {
            columns |= u64::from(V::read(vector).at_most(limit)) << (nth * V::LANES);
        }
        columns
    }
    // The same call twice, so that the usual length is known when compiling.
    match keys.first_chunk::<64>() {
        Some(whole) => bits(whole, V::splat(limit)),
        None => bits(keys, V::splat(limit)),
    }
}

/// A value that at least `k` keys do not exceed, and few more; `None` if fewer are below `i32::MAX`.
///
/// It bisects on the value and counts, which has none of the unpredictable branches of quickselect.
#[inline(always)]
pub fn kth_ceiling<V: Ints>(keys: &[i32], k: usize) -> Option<i32> {
    // Negating and subtracting two reverses the order, but leaves `i32::MAX` at the top.
    let (mut lows, mut reversed, mut count) = (V::splat(i32::MAX), V::splat(i32::MAX), 0);
    for vector in keys.chunks_exact(V::LANES) {
        let vector = V::read(vector);
        (lows, reversed) = (lows.min(vector), reversed.min(V::splat(-2).sub(vector)));
        count += vector.at_most(V::splat(i32::MAX - 1)).count_ones();
    }
    let (mut low, mut high) = (lows.smallest(), (-2i32).wrapping_sub(reversed.smallest()));
    if (count as usize) < k {
        return None;
    }
    while low < high && count as usize > k + k / 8 {
        let middle = ((i64::from(low) + i64::from(high)) >> 1) as i32;
        let mut below = 0;
        for vector in keys.chunks_exact(V::LANES) {
            below += V::read(vector).at_most(V::splat(middle)).count_ones();
        }
        (low, high, count) =
            select_unpredictable(below as usize >= k, (low, middle, below), (middle + 1, high, count));
    }
    Some(high)
}

/// As [`kth_ceiling`], but quicker on a long strip: the minima of `3k` groups of keys stand for them all.
#[inline(always)]
pub fn rough_kth_ceiling<V: Ints>(keys: &[i32], k: usize, scratch: &mut Vec<i32>) -> Option<i32> {
    let groups = k.saturating_mul(3).min(keys.len()).next_multiple_of(BLOCK);
    if 2 * groups > keys.len() {
        return kth_ceiling::<V>(keys, k);
    }
    scratch.resize(groups, 0);
    for (nth, lows) in scratch.chunks_exact_mut(V::LANES).enumerate() {
        let (mut low, mut column) = (V::splat(i32::MAX), nth * V::LANES);
        while column < keys.len() {
            low = low.min(V::read(&keys[column..]));
            column += groups;
        }
        low.write(lows);
    }
    kth_ceiling::<V>(scratch, k)
}

/// Sorts different values. A few are placed by counting the lower ones, which takes no branches.
pub fn sort_distinct(values: &mut [i64]) {
    #[inline(always)]
    fn by_counting<const N: usize>(values: &mut [i64]) {
        let mut padded = [i64::MAX; N];
        padded.iter_mut().zip(&*values).for_each(|(slot, &value)| *slot = value);
        let mut ranks = [0i64; N];
        for &value in &*values {
            for (rank, &other) in ranks.iter_mut().zip(&padded) {
                *rank += i64::from(value < other);
            }
        }
        for nth in 0..values.len() {
            values[ranks[nth] as usize] = padded[nth];
        }
    }
    match values.len() {
        0 | 1 => {}
        2..=4 => by_counting::<4>(values),
        5..=16 => vectorized(
            #[inline(always)]
            || by_counting::<16>(values),
        ),
        17..=SHORT_LIST => vectorized(
            #[inline(always)]
            || by_counting::<SHORT_LIST>(values),
        ),
        _ => values.sort_unstable(),
    }
}

/// Sorting this many values is quicker than selecting among them first.
pub const SHORT_LIST: usize = 48;
