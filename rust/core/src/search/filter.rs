//! The filter of a search: which stored rows it may return, and under which ids.
//!
//! A row has a *position* in storage, a *number* in the order of arrival, and the user's *id*.

use std::ops::Range;

use super::Entry;

/// One bit for each position.
#[derive(Clone, Default)]
pub struct Mask {
    pub(crate) words: Vec<u64>,
    pub(crate) count: usize,
}

impl Mask {
    pub(crate) fn empty(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(64)], count: 0 }
    }

    pub(crate) fn full(len: usize) -> Self {
        let mut words = vec![u64::MAX; len.div_ceil(64)];
        words.last_mut().into_iter().for_each(|last| *last >>= len.wrapping_neg() % 64);
        Self { words, count: len }
    }

    pub(crate) fn from_words(words: Vec<u64>) -> Self {
        Self { count: words.iter().map(|word| word.count_ones() as usize).sum(), words }
    }

    #[inline(always)]
    pub(crate) fn has(&self, position: usize) -> bool {
        self.words[position / 64] >> (position % 64) & 1 == 1
    }

    pub(crate) fn set(&mut self, position: usize, present: bool) {
        self.words.resize(self.words.len().max(position / 64 + 1), 0);
        if self.has(position) != present {
            self.words[position / 64] ^= 1 << (position % 64);
            self.count = if present { self.count + 1 } else { self.count - 1 };
        }
    }

    pub(crate) fn positions(&self) -> impl Iterator<Item = u32> {
        self.words.iter().enumerate().flat_map(|(nth, &word)| {
            let words = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            words.take_while(|&word| word != 0).map(move |word| nth as u32 * 64 + word.trailing_zeros())
        })
    }

    pub(crate) fn has_any(&self, positions: Range<usize>) -> bool {
        let end = positions.end;
        positions.step_by(32).any(|start| self.bits_from(start) << (32 - (end - start).min(32)) != 0)
    }

    /// The bits of up to 32 positions from `start` on.
    #[inline(always)]
    fn bits_from(&self, start: usize) -> u32 {
        let word = |nth: usize| u128::from(self.words.get(nth).copied().unwrap_or(0));
        ((word(start / 64) | word(start / 64 + 1) << 64) >> (start % 64)) as u32
    }
}

/// The rows left out of the search for a stored row, so that it can stand in for a new query.
#[derive(Clone, Copy)]
pub struct HoldOut<'a> {
    /// The row number of each query.
    pub numbers: &'a [u32],
    /// Rows whose numbers are at most this far from the query's are held out.
    pub window: u32,
    /// For each query, the ascending positions of further rows to hold out.
    pub siblings: &'a [Vec<u32>],
}

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// The number at each position, where they differ.
    pub numbers: Option<&'a [u32]>,
    /// The id of each number, where they differ.
    pub ids: Option<&'a [i64]>,
    /// Whether a tie may go to the row that is scanned first, because its id is lower or any will do.
    pub first_wins: bool,
    /// Whether the search is approximate anyway, so that its bounds need allow only for likely errors.
    pub is_approximate: bool,
    pub mask: Option<&'a Mask>,
    pub hold_out: Option<HoldOut<'a>>,
    /// If set, the search looks for this many of all rows, and answers only if enough of those are allowed.
    pub depth: Option<usize>,
    /// The position that each scanned code stands for, where the table is not that of the rows.
    pub positions: Option<&'a [u32]>,
}

impl Filter<'_> {
    /// Every row, called by its position.
    pub fn everything() -> Self {
        Self { first_wins: true, ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn number(&self, position: u32) -> u32 {
        self.numbers.map_or(position, |numbers| numbers[position as usize])
    }

    #[inline(always)]
    pub(crate) fn id(&self, position: u32) -> i64 {
        let number = self.number(position);
        self.ids.map_or(number.into(), |ids| ids[number as usize])
    }

    #[inline(always)]
    pub(crate) fn allows(&self, position: u32) -> bool {
        self.mask.is_none_or(|mask| mask.has(position as usize))
    }

    #[inline(always)]
    pub(crate) fn holds_out(&self, query: usize, position: u32) -> bool {
        self.hold_out.is_some_and(|hold_out| {
            self.number(position).abs_diff(hold_out.numbers[query]) <= hold_out.window
                || hold_out.siblings[query].binary_search(&position).is_ok()
        })
    }

    /// The mask, if it hides rows while they are scanned.
    #[inline(always)]
    pub(crate) fn scanned_mask(&self) -> Option<&Mask> {
        self.mask.filter(|_| self.depth.is_none())
    }

    /// With a `depth`, leaves the allowed entries, or none if fewer than `k` are within that depth.
    pub(crate) fn keep_allowed(&self, entries: &mut Vec<Entry>, k: usize) {
        if let Some(depth) = self.depth.filter(|&depth| depth < entries.len()) {
            entries.select_nth_unstable(depth);
        }
        self.keep_allowed_of_sorted(entries, k);
    }

    pub(crate) fn keep_allowed_of_sorted(&self, entries: &mut Vec<Entry>, k: usize) {
        if let Some(depth) = self.depth {
            let within = entries.iter().take(depth).filter(|&&entry| self.allows(entry as u32)).count();
            entries.retain(|&entry| within >= k && self.allows(entry as u32));
        }
    }

    pub(crate) fn for_queries(self, range: Range<usize>) -> Self {
        Self {
            hold_out: self.hold_out.map(|hold_out| HoldOut {
                numbers: &hold_out.numbers[range.clone()],
                siblings: &hold_out.siblings[range],
                ..hold_out
            }),
            ..self
        }
    }

    /// Sets the keys of the rows that `query` must not see to `i32::MAX`. The first key is at `start`.
    ///
    /// Those above `limit` may be left as they are.
    #[inline(always)]
    pub(crate) fn exclude(&self, query: usize, start: usize, keys: &mut [i32], limit: i32) {
        if let Some(positions) = self.positions {
            if self.mask.is_some() || self.hold_out.is_some() {
                for (key, &position) in
                    keys.iter_mut().zip(&positions[start..]).filter(|(key, _)| **key <= limit)
                {
                    *key = if self.allows(position) && !self.holds_out(query, position) {
                        *key
                    } else {
                        i32::MAX
                    };
                }
            }
            return;
        }
        if let Some(mask) = self.scanned_mask() {
            for (nth, keys) in keys.chunks_mut(32).enumerate() {
                let bits = mask.bits_from(start + nth * 32);
                for (lane, key) in keys.iter_mut().enumerate() {
                    *key = if bits >> lane & 1 == 1 { *key } else { i32::MAX };
                }
            }
        }
        if let Some(hold_out) = self.hold_out {
            let (own, siblings) = (hold_out.numbers[query], &hold_out.siblings[query]);
            for &position in &siblings[siblings.partition_point(|&position| (position as usize) < start)..] {
                let Some(key) = keys.get_mut(position as usize - start) else { break };
                *key = i32::MAX;
            }
            let exclude = |key: &mut i32, number: u32| {
                *key = if number.abs_diff(own) <= hold_out.window { i32::MAX } else { *key };
            };
            match self.numbers {
                Some(numbers) => keys.iter_mut().zip(&numbers[start..]).for_each(|(key, &n)| exclude(key, n)),
                None => keys.iter_mut().zip(start as u32..).for_each(|(key, number)| exclude(key, number)),
            }
        }
    }
}
