//! The collector for the k nearest rows, or those within a radius.
//!
//! Each query has a limit, and a strip whose keys are all above it costs one comparison. Other rows are
//! appended to a list. When that has grown by half, the limit drops to its k-th key, widened by the error
//! bound, and the list is cut to match. Nothing is sorted, given its id or scored precisely until the end.

use super::Hits;
use super::bound::NO_LIMIT;
use super::refiner::{Entry, Ranking, Refiner, entry, entry_key};
use super::select::{Passing, SHORT_LIST, kth_ceiling, rough_kth_ceiling, sort_distinct};
use crate::buffer::reserve;
use crate::scan::{BLOCK, Collector, Strip};
use crate::simd::{Ints, Job, Simd, Vector, dispatch};
use crate::{Result, parallel};

#[derive(Clone, Default)]
struct List {
    entries: Vec<Entry>,
    /// The length at which the limit is next lowered.
    due: usize,
}

pub struct Shortlists<'a> {
    refiner: Refiner<'a>,
    limits: Vec<i32>,
    lists: Vec<List>,
    scratch: Vec<i32>,
    pub ranking: Ranking,
}

impl<'a> Shortlists<'a> {
    pub fn new(refiner: Refiner<'a>) -> Self {
        let limits = (0..refiner.queries.len).map(|query| refiner.first_limit(query)).collect();
        Self {
            limits,
            lists: vec![List::default(); refiner.queries.len],
            scratch: Vec::new(),
            ranking: Ranking::default(),
            refiner,
        }
    }

    /// Returns the hits and starts afresh.
    pub fn drain(&mut self) -> Result<Hits> {
        let (queries, k) = (self.lists.len(), self.refiner.kept());
        let mut hits =
            Hits::with_capacity(queries, self.lists.iter().map(|list| list.entries.len().min(k)).sum())?;
        for query in 0..queries {
            if self.lists[query].entries.len() > k.saturating_add(k / 4).max(SHORT_LIST) {
                dispatch(Tighten(self, query));
            }
            let entries = &mut self.lists[query].entries;
            self.refiner.filter.keep_allowed(entries, self.refiner.goal.count());
            self.refiner.rank(query, entries, &mut self.ranking)?;
            hits.push(self.ranking.hits())?;
            entries.clear();
            self.limits[query] = self.refiner.first_limit(query);
            if query % 64 == 63 || self.ranking.ranked.len() > 4096 {
                parallel::checkpoint()?;
            }
        }
        Ok(hits)
    }

    /// The lowest entries of a query whose keys are exact, in order. Ties go to the lower position.
    pub fn lowest(&mut self, query: usize) -> &[Entry] {
        let k = self.refiner.kept();
        if self.lists[query].entries.len() > k.saturating_add(k / 4).max(SHORT_LIST) {
            dispatch(Tighten(self, query));
        }
        let entries = &mut self.lists[query].entries;
        sort_distinct(entries);
        &entries[..k.min(entries.len())]
    }

    #[inline(always)]
    fn admit<V: Ints>(&mut self, query: usize, strip: &mut Strip, nth: usize) -> Result<()> {
        let (first, columns, k) = (strip.first, strip.columns.clone(), self.refiner.kept());
        let keys = strip.trimmed_keys::<V>(nth);
        self.refiner.filter.exclude(query, first + columns.start, &mut keys[columns], self.limits[query]);
        let (limit, list) = (&mut self.limits[query], &mut self.lists[query]);
        if *limit == NO_LIMIT {
            list.due = k.saturating_add(k / 2 + 8);
            if let Some(ceiling) = rough_kth_ceiling::<V>(keys, k, &mut self.scratch) {
                *limit = self.refiner.widen(query, ceiling);
            }
        }
        let passing = Passing::new::<V>(keys, *limit);
        if list.entries.capacity() - list.entries.len() < passing.count {
            reserve(&mut list.entries, passing.count + k.clamp(2 * BLOCK, 4 * BLOCK))?;
        }
        let slots = list.entries.spare_capacity_mut();
        for (slot, column) in slots.iter_mut().zip(passing.columns()) {
            slot.write(entry(keys[column], (first + column) as u32));
        }
        // SAFETY: there was room for `count` more entries, and they have been written.
        unsafe { list.entries.set_len(list.entries.len() + passing.count) };
        if list.entries.len() >= list.due && k < usize::MAX {
            self.tighten::<V>(query);
            let entries = &self.lists[query].entries;
            // Rows with a key of zero are probably equal to the query, and ranking them then ends the search.
            let spare = if entries.last().is_some_and(|&last| entry_key(last) == 0) { 64 } else { 4096 };
            if entries.len() > 4 * k + spare {
                self.break_ties(query)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn tighten<V: Ints>(&mut self, query: usize) {
        let (List { entries, due }, k) = (&mut self.lists[query], self.refiner.kept());
        self.scratch.clear();
        self.scratch.resize(entries.len().next_multiple_of(BLOCK), i32::MAX);
        self.scratch.iter_mut().zip(&*entries).for_each(|(slot, &entry)| *slot = entry_key(entry));
        if let Some(ceiling) = kth_ceiling::<V>(&self.scratch, k) {
            let limit = self.refiner.widen(query, ceiling);
            keep_at_most(entries, limit);
            let ties_lose = self.refiner.filter.first_wins && self.refiner.bounds.is_empty();
            self.limits[query] = self.limits[query].min(limit.saturating_sub(ties_lose.into()));
        }
        *due = entries.len() + entries.len() / 2 + 8;
    }

    /// Ranks and cuts a list that keys cannot shorten, so that equal rows cannot fill the memory.
    #[cold]
    fn break_ties(&mut self, query: usize) -> Result<()> {
        let list = &mut self.lists[query];
        self.refiner.rank(query, &mut list.entries, &mut self.ranking)?;
        let mut kept: Vec<u32> = self.ranking.ranked.iter().map(|&(_, position)| position).collect();
        kept.sort_unstable();
        list.entries.retain(|&entry| kept.binary_search(&(entry as u32)).is_ok());
        list.due = 2 * kept.len() + BLOCK;
        let all_equal = self.ranking.ranked.last().is_some_and(|(hit, _)| hit.score == 0.0);
        if all_equal && self.refiner.filter.first_wins && !self.refiner.table.metric.is_product() {
            self.limits[query] = i32::MIN;
        }
        parallel::checkpoint()
    }
}

#[inline(always)]
fn keep_at_most(entries: &mut Vec<Entry>, limit: i32) {
    let mut kept = 0;
    for nth in 0..entries.len() {
        let entry = entries[nth];
        entries[kept] = entry;
        kept += usize::from(entry_key(entry) <= limit);
    }
    entries.truncate(kept);
}

impl Collector for Shortlists<'_> {
    fn take(&mut self, strip: Strip) -> Result<()> {
        dispatch(Take(self, strip))
    }
}

struct Take<'a, 'b, 'c>(&'a mut Shortlists<'b>, Strip<'a, 'c>);

impl Job for Take<'_, '_, '_> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<S: Simd>(self) -> Result<()> {
        let Self(lists, mut strip) = self;
        let mut admitted = 0u32;
        for (nth, &query) in strip.queries.iter().enumerate() {
            let limit = S::Ints::splat(lists.limits[query as usize]);
            admitted |= u32::from(strip.lows::<S::Ints>(nth).at_most(limit) != 0) << nth;
        }
        while admitted != 0 {
            let nth = admitted.trailing_zeros() as usize;
            lists.admit::<S::Ints>(strip.queries[nth] as usize, &mut strip, nth)?;
            admitted &= admitted - 1;
        }
        Ok(())
    }
}

struct Tighten<'a, 'b>(&'a mut Shortlists<'b>, usize);

impl Job for Tighten<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        self.0.tighten::<S::Ints>(self.1);
    }
}
