//! What a collector sees of a scan.

use std::ops::Range;

use super::{BLOCK, GROUP, STRIDE};
use crate::simd::Ints;

/// Where the tile loop writes: `STRIDE` scores for each query of a group.
pub struct Scores<'a> {
    pub keys: &'a mut [i32],
    /// Only for `f64` kernels.
    pub doubles: &'a mut [f64],
    /// The minima of the lanes, gathered on the way. They spare most strips a second look.
    pub lows: [[i32; BLOCK]; GROUP],
}

/// The scores of a few queries against consecutive rows.
pub struct Strip<'a, 'b> {
    pub queries: &'a [u32],
    /// The position of the row in column 0.
    pub first: usize,
    /// The columns that were asked for. The others, up to a whole block on each side, hold anything.
    pub columns: Range<usize>,
    pub(super) has_lows: bool,
    pub(super) scores: &'a mut Scores<'b>,
}

impl Strip<'_, '_> {
    /// The keys of the strip's `nth` query, in whole blocks.
    #[inline(always)]
    pub fn keys(&mut self, nth: usize) -> &mut [i32] {
        &mut self.scores.keys[nth * STRIDE..][..self.columns.end.next_multiple_of(BLOCK)]
    }

    /// [`Self::keys`], with `i32::MAX` in the columns that were not asked for.
    #[inline(always)]
    pub fn trimmed_keys<V: Ints>(&mut self, nth: usize) -> &mut [i32] {
        const HIDDEN: [[i32; BLOCK]; 3] = [[-1; BLOCK], [0; BLOCK], [-1; BLOCK]];
        let (before, after) = (self.columns.start, self.columns.end.wrapping_neg() % BLOCK);
        let keys = self.keys(nth);
        // Whole vectors are rewritten, since loading one that was just stored in pieces stalls.
        for (block, mask) in [(0, BLOCK - before), (keys.len() - BLOCK, BLOCK + after)] {
            for lane in (0..BLOCK).step_by(V::LANES) {
                let (old, hidden) =
                    (V::read(&keys[block + lane..]), V::read(&HIDDEN.as_flattened()[mask + lane..]));
                old.xor(old.xor(V::splat(i32::MAX)).and(hidden)).write(&mut keys[block + lane..]);
            }
        }
        keys
    }

    /// Lanes whose lowest is the lowest of [`Self::keys`].
    #[inline(always)]
    pub fn lows<V: Ints>(&mut self, nth: usize) -> V {
        if self.has_lows { V::read(&self.scores.lows[nth]) } else { lows_of(self.keys(nth)) }
    }

    /// The lowest key among the columns that were asked for. It leaves the keys trimmed.
    #[inline(always)]
    pub fn lowest<V: Ints>(&mut self, nth: usize) -> i32 {
        let whole = self.columns.start == 0 && self.columns.end.is_multiple_of(BLOCK);
        if whole { self.lows::<V>(nth) } else { lows_of(self.trimmed_keys::<V>(nth)) }.smallest()
    }

    /// Lowers each of `lows`, in whole blocks, to the lowest key in its column.
    #[inline(always)]
    pub fn lower_columns<V: Ints>(&self, lows: &mut [i32]) {
        let len = self.columns.end.next_multiple_of(BLOCK);
        // Repeating the last query fills the group, and changes no minimum.
        let keys: [&[i32]; GROUP] =
            std::array::from_fn(|nth| &self.scores.keys[nth.min(self.queries.len() - 1) * STRIDE..][..len]);
        for (vector, lows) in lows[..len].chunks_exact_mut(V::LANES).enumerate() {
            let mut low = V::read(lows);
            for keys in keys {
                // SAFETY: each holds `len` keys, as `lows` does.
                low = low.min(unsafe { V::load(keys.as_ptr().add(vector * V::LANES)) });
            }
            low.write(lows);
        }
    }

    /// The unrounded scores behind the keys of a `f64` kernel, for the columns that were asked for.
    #[inline(always)]
    pub fn doubles(&self, nth: usize) -> &[f64] {
        &self.scores.doubles[nth * STRIDE..][self.columns.clone()]
    }
}

#[inline(always)]
fn lows_of<V: Ints>(keys: &[i32]) -> V {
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
    lows[0].min(lows[1]).min(lows[2].min(lows[3]))
}
