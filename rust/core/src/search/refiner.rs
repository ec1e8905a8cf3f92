//! The refiner, the last step of every search: it re-ranks a few candidates by their exact scores.

use super::bound::{Bound, NO_LIMIT};
use super::select::{SHORT_LIST, sort_distinct};
use super::{Filter, Goal, Hit, Table};
use crate::buffer::reserve;
use crate::scan::{DistanceComputer, Kernel, Lanes, Precise, float_key};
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
    /// How many of the lowest keys a collector has to keep.
    #[inline(always)]
    pub fn kept(&self) -> usize {
        self.filter.depth.unwrap_or(self.goal.count())
    }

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
        if let Some(bound) = bound {
            if entries.len() <= SHORT_LIST {
                // In the order of their keys, the hits are nearly in their own order.
                sort_distinct(entries);
            } else if k < entries.len() {
                entries.select_nth_unstable(k);
            }
            let (best, others) = entries.split_at(k.min(entries.len()));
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
            let hit_at = |&entry: &Entry| self.hit_at(entry as u32, self.kernel.score(entry_key(entry)));
            ranking.ranked.extend(lowest_with_ties(entries, k).iter().map(hit_at));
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

    /// [`Self::rank`] for entries whose keys prove nothing. The table must have its rows.
    pub fn rank_all(&self, query: usize, entries: &mut [Entry], ranking: &mut Ranking) -> Result<()> {
        let (rows, own) = (self.table.rows.expect("the rows are kept"), self.queries.row(query));
        let Ranking { ranked, positions, scores, keys, .. } = ranking;
        positions.clear();
        positions.extend(entries.iter().map(|&entry| entry as u32));
        if self.kernel.lanes == Lanes::U8 {
            DistanceComputer::fetch(rows, positions);
            keys.resize(positions.len(), 0);
            DistanceComputer::new(self.kernel, own).measure(rows, positions, keys);
            entries.iter_mut().zip(keys).for_each(|(slot, key)| *slot = entry(*key, *slot as u32));
            return self.rank(query, entries, ranking);
        }
        scores.resize(positions.len(), 0.0);
        Precise::new(self.table.metric, own).score(rows, positions, scores);
        // Rounded scores sort without branches, and leave only near ties out of order.
        let rounded = |(nth, &score): (u32, &f64)| entry(float_key(score as f32), nth);
        entries.iter_mut().zip((0..).zip(&*scores)).for_each(|(slot, scored)| *slot = rounded(scored));
        let hit_of =
            |&entry: &Entry| self.hit_at(positions[entry as u32 as usize], scores[entry as u32 as usize]);
        ranked.clear();
        ranked.extend(lowest_with_ties(entries, self.goal.count()).iter().map(hit_of));
        ranked.sort_unstable_by_key(|(hit, _)| hit.rank());
        ranked.truncate(self.goal.count());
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
        let Ranking { ranked, positions, scores, rescored, .. } = ranking;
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

/// Sorts the entries, and returns the first `k` and those that tie with the last of them.
fn lowest_with_ties(entries: &mut [Entry], k: usize) -> &[Entry] {
    sort_distinct(entries);
    let (best, others) = entries.split_at(k.min(entries.len()));
    let last = best.last().map(|&entry| entry_key(entry));
    &entries[..best.len() + others.iter().take_while(|&&entry| Some(entry_key(entry)) == last).count()]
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
    keys: Vec<i32>,
}

impl Ranking {
    pub fn hits(&self) -> impl ExactSizeIterator<Item = Hit> {
        self.ranked.iter().map(|&(hit, _)| hit)
    }
}
