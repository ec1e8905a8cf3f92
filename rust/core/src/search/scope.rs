//! Which stored rows a search may return, and what they are called.
//!
//! A row has a *position* in storage, a *number* in the order of arrival, and the user's *id*.

use std::ops::Range;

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
        positions.step_by(32).any(|start| self.window(start) << (32 - (end - start).min(32)) != 0)
    }

    /// The bits of up to 32 positions from `start` on.
    #[inline(always)]
    fn window(&self, start: usize) -> u32 {
        let word = |nth: usize| u128::from(self.words.get(nth).copied().unwrap_or(0));
        ((word(start / 64) | word(start / 64 + 1) << 64) >> (start % 64)) as u32
    }
}

/// Hides from each query the rows that arrived close to one row: how stored rows stand in for new queries.
#[derive(Clone, Copy)]
pub struct Blind<'a> {
    /// A row number for each query.
    pub around: &'a [u32],
    pub reach: u32,
    /// For each query, the ascending positions of further rows to hide.
    pub siblings: &'a [Vec<u32>],
}

#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// The number at each position, where they differ.
    pub numbers: Option<&'a [u32]>,
    /// The id of each number, where they differ.
    pub ids: Option<&'a [i64]>,
    /// Whether a tie may go to the row that is scanned first, because its id is lower or nobody minds.
    pub first_wins: bool,
    /// Whether the search is approximate anyway, so that a filter need allow only for likely errors.
    pub is_rough: bool,
    pub mask: Option<&'a Mask>,
    pub blind: Option<Blind<'a>>,
}

impl Scope<'_> {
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
    pub(crate) fn hides(&self, query: usize, position: u32) -> bool {
        self.blind.is_some_and(|blind| {
            self.number(position).abs_diff(blind.around[query]) <= blind.reach
                || blind.siblings[query].binary_search(&position).is_ok()
        })
    }

    pub(crate) fn for_queries(self, range: Range<usize>) -> Self {
        Self {
            blind: self.blind.map(|blind| Blind {
                around: &blind.around[range.clone()],
                siblings: &blind.siblings[range],
                ..blind
            }),
            ..self
        }
    }

    /// Sets the keys of the rows that `query` must not see to `i32::MAX`. The first key is at `start`.
    #[inline(always)]
    pub(crate) fn strike_out(&self, query: usize, start: usize, keys: &mut [i32]) {
        if let Some(mask) = self.mask {
            for (nth, keys) in keys.chunks_mut(32).enumerate() {
                let bits = mask.window(start + nth * 32);
                for (lane, key) in keys.iter_mut().enumerate() {
                    *key = if bits >> lane & 1 == 1 { *key } else { i32::MAX };
                }
            }
        }
        if let Some(blind) = self.blind {
            let (around, siblings) = (blind.around[query], &blind.siblings[query]);
            for &position in &siblings[siblings.partition_point(|&position| (position as usize) < start)..] {
                let Some(key) = keys.get_mut(position as usize - start) else { break };
                *key = i32::MAX;
            }
            let strike = |key: &mut i32, number: u32| {
                *key = if number.abs_diff(around) <= blind.reach { i32::MAX } else { *key };
            };
            match self.numbers {
                Some(numbers) => keys.iter_mut().zip(&numbers[start..]).for_each(|(key, &n)| strike(key, n)),
                None => keys.iter_mut().zip(start as u32..).for_each(|(key, number)| strike(key, number)),
            }
        }
    }
}
