//! The collector for the k nearest rows, or those within a radius.
//!
//! Each query has a limit, and a strip whose keys are all above it costs one pass of vector minima. Other
//! rows are appended to a list. When that has doubled, the limit drops to its k-th key, widened by the error
//! bound, and the list is cut to match. Nothing is sorted, named or scored precisely until the end.

use super::Hits;
use super::bound::OPEN;
use super::judge::{Entry, Judge, entry, entry_key};
use super::select::{each_at_most, kth_ceiling, rough_kth_ceiling, smallest};
use crate::buffer::reserve;
use crate::scan::{BLOCK, Collector, LONGEST_STRIP, Strip};
use crate::simd::{Ints, Job, Simd, dispatch};
use crate::{Metric, Result, parallel};

#[derive(Clone, Default)]
struct List {
    entries: Vec<Entry>,
    /// The length at which the limit is next lowered.
    due: usize,
}

pub struct Shortlists<'a> {
    judge: Judge<'a>,
    limits: Vec<i32>,
    lists: Vec<List>,
    scratch: Vec<i32>,
    /// How many rows have been scored precisely.
    pub checks: usize,
}

impl<'a> Shortlists<'a> {
    pub fn new(judge: Judge<'a>) -> Self {
        let limits = (0..judge.queries.len).map(|query| judge.first_limit(query)).collect();
        Self {
            limits,
            lists: vec![List::default(); judge.queries.len],
            scratch: Vec::new(),
            checks: 0,
            judge,
        }
    }

    /// Returns the hits and starts afresh.
    pub fn drain(&mut self) -> Result<Hits> {
        let (queries, k) = (self.lists.len(), self.judge.goal.count());
        let mut hits =
            Hits::with_capacity(queries, self.lists.iter().map(|list| list.entries.len().min(k)).sum())?;
        let (mut ranked, mut list) = (Vec::new(), Vec::new());
        for query in 0..queries {
            if self.lists[query].entries.len() > k.saturating_add(k / 4 + 2) {
                dispatch(Tighten(self, query));
            }
            let entries = &mut self.lists[query].entries;
            self.checks += self.judge.rank(query, entries, &mut ranked)?;
            list.clear();
            list.extend(ranked.iter().map(|&(hit, _)| hit));
            hits.push(&list)?;
            entries.clear();
            self.limits[query] = self.judge.first_limit(query);
            if query % 64 == 63 || ranked.len() > 4096 {
                parallel::checkpoint()?;
            }
        }
        Ok(hits)
    }

    #[inline(always)]
    fn admit<V: Ints>(&mut self, query: usize, strip: &mut Strip, nth: usize) -> Result<()> {
        let (first, columns, k) = (strip.first, strip.columns.clone(), self.judge.goal.count());
        let keys = strip.trimmed_keys::<V>(nth);
        self.judge.scope.strike_out(query, first + columns.start, &mut keys[columns]);
        let (limit, list) = (&mut self.limits[query], &mut self.lists[query]);
        if *limit == OPEN {
            list.due = k.saturating_mul(2).saturating_add(BLOCK);
            if let Some(ceiling) = rough_kth_ceiling::<V>(keys, k, &mut self.scratch) {
                *limit = self.judge.widen(query, ceiling);
            }
        }
        let mut found = [const { std::mem::MaybeUninit::<Entry>::uninit() }; LONGEST_STRIP];
        let mut count = 0;
        each_at_most::<V>(
            keys,
            *limit,
            #[inline(always)]
            |column| {
                found[count].write(entry(keys[column], (first + column) as u32));
                count += 1;
            },
        );
        if list.entries.capacity() - list.entries.len() < count {
            reserve(&mut list.entries, count + 2 * BLOCK)?;
        }
        // SAFETY: the first `count` were written above.
        list.entries.extend_from_slice(unsafe { found[..count].assume_init_ref() });
        if list.entries.len() >= list.due && k < usize::MAX {
            self.tighten::<V>(query);
            if self.lists[query].entries.len() > 8 * k + 1024 {
                self.break_ties(query)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn tighten<V: Ints>(&mut self, query: usize) {
        let (List { entries, due }, k) = (&mut self.lists[query], self.judge.goal.count());
        self.scratch.clear();
        self.scratch.resize(entries.len().next_multiple_of(BLOCK), i32::MAX);
        self.scratch.iter_mut().zip(&*entries).for_each(|(slot, &entry)| *slot = entry_key(entry));
        if let Some(ceiling) = kth_ceiling::<V>(&self.scratch, k) {
            let limit = self.judge.widen(query, ceiling);
            keep_at_most(entries, limit);
            let ties_lose = self.judge.scope.first_wins && self.judge.bounds.is_empty();
            self.limits[query] = self.limits[query].min(limit.saturating_sub(ties_lose.into()));
        }
        *due = entries.len() + entries.len().max(BLOCK) * 3 / 4;
    }

    /// Settles a list that keys cannot shorten, so that equal rows cannot fill the memory.
    #[cold]
    fn break_ties(&mut self, query: usize) -> Result<()> {
        let (list, mut ranked) = (&mut self.lists[query], Vec::new());
        self.checks += self.judge.rank(query, &mut list.entries, &mut ranked)?;
        *list =
            List { entries: ranked.iter().map(|&(_, entry)| entry).collect(), due: 2 * ranked.len() + BLOCK };
        let all_equal = ranked.last().is_some_and(|(hit, _)| hit.score == 0.0);
        if all_equal && self.judge.scope.first_wins && self.judge.table.metric != Metric::InnerProduct {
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

struct Take<'a, 'b>(&'a mut Shortlists<'b>, Strip<'a>);

impl Job for Take<'_, '_> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<S: Simd>(self) -> Result<()> {
        let Self(lists, mut strip) = self;
        let mut admitted = 0u32;
        for (nth, &query) in strip.queries.iter().enumerate() {
            admitted |=
                u32::from(smallest::<S::Ints>(strip.keys(nth)) <= lists.limits[query as usize]) << nth;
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
