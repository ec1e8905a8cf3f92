//! Picks low keys with vector comparisons and few branches. Slices of keys come in whole blocks.

use crate::scan::BLOCK;
use crate::simd::Ints;

#[inline(always)]
pub fn smallest<V: Ints>(keys: &[i32]) -> i32 {
    let mut lows = [V::splat(i32::MAX); 4];
    let runs = keys.chunks_exact(4 * V::LANES);
    for vector in runs.remainder().chunks_exact(V::LANES) {
        lows[0] = lows[0].min(V::read(vector));
    }
    for run in runs {
        for (nth, low) in lows.iter_mut().enumerate() {
            *low = low.min(V::read(&run[nth * V::LANES..]));
        }
    }
    lows[0].min(lows[1]).min(lows[2].min(lows[3])).smallest()
}

/// Calls `visit` with the column of every key that is at most `limit`, in order.
#[inline(always)]
pub fn each_at_most<V: Ints>(keys: &[i32], limit: i32, mut visit: impl FnMut(usize)) {
    for (nth, run) in keys.chunks(64).enumerate() {
        let mut columns = at_most::<V>(run, limit);
        while columns != 0 {
            visit(nth * 64 + columns.trailing_zeros() as usize);
            columns &= columns - 1;
        }
    }
}

/// The first column whose key is at most `limit`. There must be one.
#[inline(always)]
pub fn first_at_most<V: Ints>(keys: &[i32], limit: i32) -> usize {
    let mut first = usize::MAX;
    for (nth, run) in keys.chunks(64).enumerate().rev() {
        let columns = at_most::<V>(run, limit);
        first = std::hint::select_unpredictable(
            columns != 0,
            nth * 64 + columns.trailing_zeros() as usize,
            first,
        );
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
    let (mut low, mut high, mut count) = (i32::MAX, i32::MIN, 0);
    for block in keys.as_chunks::<BLOCK>().0 {
        for &key in block {
            low = low.min(key);
            high = high.max(if key == i32::MAX { i32::MIN } else { key });
            count += u32::from(key != i32::MAX);
        }
    }
    if (count as usize) < k {
        return None;
    }
    while low < high && count as usize > k + k / 8 {
        let middle = ((i64::from(low) + i64::from(high)) >> 1) as i32;
        let mut below = 0;
        for vector in keys.chunks_exact(V::LANES) {
            below += V::read(vector).at_most(V::splat(middle)).count_ones();
        }
        (low, high, count) = std::hint::select_unpredictable(
            below as usize >= k,
            (low, middle, below),
            (middle + 1, high, count),
        );
    }
    Some(high)
}

/// As [`kth_ceiling`], but quicker on a long strip: the minima of `3k` groups of keys stand for them all.
#[inline(always)]
pub fn rough_kth_ceiling<V: Ints>(keys: &[i32], k: usize, scratch: &mut Vec<i32>) -> Option<i32> {
    let groups = k.saturating_mul(3).min(keys.len()).next_multiple_of(BLOCK);
    scratch.clear();
    scratch.extend_from_slice(&keys[..groups]);
    for run in keys[groups..].chunks(groups) {
        for (lows, vector) in scratch.chunks_exact_mut(V::LANES).zip(run.chunks_exact(V::LANES)) {
            V::read(lows).min(V::read(vector)).write(lows);
        }
    }
    kth_ceiling::<V>(scratch, k)
}
