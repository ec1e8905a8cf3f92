//! The refiner, the last step of every search: it re-ranks a few candidates by their exact scores.

use super::bound::{Bound, NO_LIMIT};
use super::select::{SHORT_LIST, sort_distinct};
use super::{Filter, Goal, Hit, Table};
use crate::buffer::reserve;
use crate::scan::{Kernel, Precise};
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

pub struct Refiner<'a> {
    pub table: Table<'a>,
    pub queries: Rows<'a>,
    pub kernel: Kernel,
    /// One for each query, or none if the kernel is exact.
    pub bounds: Vec<Bound>,
    pub filter: Filter<'a>,
    pub goal: Goal,
}

impl Refiner<'_> {
    pub fn first_limit(&self, query: usize) -> i32 {
        let Goal::Within { radius, .. } = self.goal else { return NO_LIMIT };
        // A distance a little beyond the radius can round to it.
        let score = self.table.metric.score(radius + radius.abs() * 3e-7);
        match self.bounds.get(query) {
            Some(bound) => bound.limit(self.kernel, score),
            None => self.kernel.key(score).saturating_add(1).min(NO_LIMIT),
        }
    }

    #[inline(always)]
    pub fn widen(&self, query: usize, key: i32) -> i32 {
        self.bounds.get(query).map_or(key, |bound| bound.widen(self.kernel, key))
    }

    /// Leaves in `ranking` the entries that meet the goal, best first.
    pub fn rank(&self, query: usize, entries: &mut [Entry], ranking: &mut Ranking) -> Result<()> {
        let k = self.goal.count();
        ranking.ranked.clear();
        reserve(&mut ranking.ranked, entries.len())?;
        let bound = self.bounds.get(query);
        if bound.is_none() || entries.len() <= SHORT_LIST {
            // In the order of their keys, the hits are in their own order, or nearly.
            sort_distinct(entries);
        } else if k < entries.len() {
            entries.select_nth_unstable(k);
        }
        let (best, others) = entries.split_at(k.min(entries.len()));
        if let Some(bound) = bound {
            let precise = Precise::new(self.table.metric, self.queries.row(query));
            let worst = self.rescore(&precise, best.iter().copied(), f64::INFINITY, ranking)?;
            let limit = bound.limit(self.kernel, worst);
            self.rescore(
                &precise,
                others.iter().copied().filter(|&entry| entry_key(entry) <= limit),
                worst,
                ranking,
            )?;
        } else {
            let last = best.last().map(|&entry| entry_key(entry));
            let ties = others.iter().take_while(|&&entry| Some(entry_key(entry)) == last).count();
            let hit_at = |&entry: &Entry| self.hit_at(entry as u32, self.kernel.score(entry_key(entry)));
            ranking.ranked.extend(entries[..best.len() + ties].iter().map(hit_at));
        }
        let ranked = &mut ranking.ranked;
        if bound.is_some() || self.filter.numbers.is_some() || self.filter.ids.is_some() {
            ranked.sort_unstable_by_key(|(hit, _)| hit.rank());
        }
        ranked.truncate(k);
        if matches!(self.goal, Goal::Within { .. }) {
            ranked
                .truncate(ranked.partition_point(|(hit, _)| self.goal.reaches(self.table.metric, hit.score)));
        }
        Ok(())
    }

    /// Scores `entries` precisely, keeps those that score at most `ceiling`, and returns the worst score.
    fn rescore(
        &self,
        precise: &Precise,
        entries: impl Iterator<Item = Entry>,
        ceiling: f64,
        ranking: &mut Ranking,
    ) -> Result<f64> {
        let Ranking { ranked, positions, scores, rescored } = ranking;
        positions.clear();
        positions.extend(entries.map(|entry| entry as u32));
        scores.resize(positions.len(), 0.0);
        match self.table.rows {
            _ if positions.is_empty() => {}
            Some(rows) => precise.score(rows, positions, scores),
            None => {
                let numbers: Vec<u32> = (0..positions.len() as u32).collect();
                precise.score(self.table.gather(positions)?.rows(), &numbers, scores);
            }
        }
        *rescored += positions.len();
        let kept = positions.iter().zip(&*scores).filter(|&(_, &score)| score <= ceiling);
        ranked.extend(kept.map(|(&position, &score)| self.hit_at(position, score)));
        Ok(scores.iter().fold(f64::NEG_INFINITY, |worst, &score| if score > worst { score } else { worst }))
    }

    #[inline(always)]
    fn hit_at(&self, position: u32, score: f64) -> (Hit, u32) {
        (Hit { score, id: self.filter.id(position) }, position)
    }
}

/// The outcome for one query, in memory that serves one query after another.
#[derive(Default)]
pub struct Ranking {
    /// Hits and their positions.
    pub ranked: Vec<(Hit, u32)>,
    /// How many rows have been scored precisely, for all queries so far.
    pub rescored: usize,
    positions: Vec<u32>,
    scores: Vec<f64>,
}

impl Ranking {
    pub fn hits(&self) -> impl ExactSizeIterator<Item = Hit> {
        self.ranked.iter().map(|&(hit, _)| hit)
    }
}
