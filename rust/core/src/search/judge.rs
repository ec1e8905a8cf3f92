//! The last step of every search: from the keys of a few candidates to exact hits in their final order.

use super::bound::{Bound, OPEN};
use super::select::sort_distinct;
use super::{Goal, Hit, Scope, Table};
use crate::buffer::reserve;
use crate::scan::{Kernel, Precise};
use crate::simd::prefetch;
use crate::{Result, Rows};

/// A key above a position, so that entries sort by key first. `entry as u32` is the position.
pub type Entry = i64;

#[inline(always)]
pub fn entry(key: i32, position: u32) -> Entry {
    Entry::from(key) << 32 | Entry::from(position)
}

#[inline(always)]
pub fn entry_key(entry: Entry) -> i32 {
    (entry >> 32) as i32
}

pub struct Judge<'a> {
    pub table: Table<'a>,
    pub queries: Rows<'a>,
    pub kernel: Kernel,
    /// One for each query, or none if the kernel is exact.
    pub bounds: Vec<Bound>,
    pub scope: Scope<'a>,
    pub goal: Goal,
}

impl Judge<'_> {
    pub fn first_limit(&self, query: usize) -> i32 {
        let Goal::Within { radius, .. } = self.goal else { return OPEN };
        // A distance a little beyond the radius can round to it.
        let score = self.table.metric.score(radius + radius.abs() * 3e-7);
        match self.bounds.get(query) {
            Some(bound) => bound.limit(self.kernel, score),
            None => self.kernel.key(score).saturating_add(1).min(OPEN),
        }
    }

    #[inline(always)]
    pub fn widen(&self, query: usize, key: i32) -> i32 {
        self.bounds.get(query).map_or(key, |bound| bound.widen(self.kernel, key))
    }

    /// Fills `ranked` with the entries that meet the goal, best first. Returns how many it checked.
    pub fn rank(&self, query: usize, entries: &mut [Entry], ranked: &mut Vec<(Hit, Entry)>) -> Result<usize> {
        let (k, mut checks) = (self.goal.count(), 0);
        let named = |entry: Entry, score| (Hit { score, id: self.scope.id(entry as u32) }, entry);
        ranked.clear();
        reserve(ranked, entries.len())?;
        // In the order of the keys, the hits are nearly in their own.
        sort_distinct(entries);
        if let Some(bound) = self.bounds.get(query) {
            let precise = Precise::new(self.table.metric, self.queries.row(query));
            let (mut limit, mut worst) = (OPEN, f64::NEG_INFINITY);
            entries.iter().take(4).for_each(|&entry| self.fetch(entry));
            for (nth, &entry) in entries.iter().enumerate() {
                if entry_key(entry) > limit {
                    break;
                }
                entries.get(nth + 4).inspect(|&&later| self.fetch(later));
                let score = precise.score(self.table.row(entry as u32)?.rows());
                checks += 1;
                if checks <= k {
                    worst = worst.max(score);
                }
                if checks == k {
                    limit = bound.limit(self.kernel, worst);
                }
                if score <= worst {
                    ranked.push(named(entry, score));
                }
            }
        } else {
            let last = entries.get(k - 1).map_or(OPEN, |&entry| entry_key(entry));
            let ties = entries.iter().skip(k).take_while(|&&entry| entry_key(entry) == last).count();
            let kept = &entries[..entries.len().min(k) + ties];
            ranked.extend(kept.iter().map(|&entry| named(entry, self.kernel.score(entry_key(entry)))));
        }
        let in_order = self.bounds.is_empty() && self.scope.numbers.is_none() && self.scope.ids.is_none();
        if !in_order && !ranked.is_sorted_by_key(|(hit, _)| hit.rank()) {
            ranked.sort_unstable_by_key(|(hit, _)| hit.rank());
        }
        ranked.truncate(k);
        if matches!(self.goal, Goal::Within { .. }) {
            ranked
                .truncate(ranked.partition_point(|(hit, _)| self.goal.reaches(self.table.metric, hit.score)));
        }
        Ok(checks)
    }

    #[inline]
    fn fetch(&self, entry: Entry) {
        if let Some(rows) = self.table.rows {
            prefetch(&rows.row(entry as u32 as usize).bytes()[..rows.row_bytes().min(2048)]);
        }
    }
}
