//! Searches of an index: through its structure where that pays, and otherwise exactly.

use std::collections::HashMap;

use super::filtered::FilteredSearch;
use super::{IdSet, Index, Queries, Structure};
use crate::search::{Deliver, Filter, Goal, Hits, Mask, scan_range};
use crate::{Dtype, Matrix, Result, Rows, require};

/// A radius search through a structure asks for this many hits, then four times as many while all are inside.
const FIRST_RADIUS_COUNT: usize = 16;

/// The rows that a search may return: those in `allow`, or all, but none in `deny`.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    pub allow: Option<IdSet<'a>>,
    pub deny: Option<IdSet<'a>>,
}

/// A search for the nearest rows, ready for any queries.
pub struct Request<'a> {
    index: &'a Index,
    /// How many hits each query will get.
    pub k: usize,
    effort: Option<usize>,
    allowed: Option<Mask>,
}

impl Request<'_> {
    /// Hands `deliver` the hits of one run of queries after another.
    pub fn search(&self, queries: Rows, deliver: Deliver) -> Result<()> {
        let index = self.index;
        let filter = index.filter_of(&self.allowed);
        index.with_queries(queries, |queries| {
            let mut runs = Hits::runs(queries.rows.len, self.k).filter(|_| self.k > 0);
            runs.try_for_each(|run| {
                let queries =
                    Queries { rows: queries.rows.slice(run.clone()), routing: queries.routing.slice(run) };
                deliver(index.nearest(queries, self.k, self.effort, filter)?)
            })
        })
    }
}

impl Index {
    pub fn request(&self, k: usize, effort: Option<usize>, selection: Selection) -> Result<Request<'_>> {
        let allowed = self.contents.id_map.selection(selection.allow, selection.deny)?;
        let k = k.min(allowed.as_ref().map_or(self.len(), |mask| mask.count));
        Ok(Request { index: self, k, effort, allowed })
    }

    /// Hands `deliver` the `k` nearest other rows of each row, in the order of [`Self::ids`]. There must be
    /// `k`.
    pub fn neighbors(&self, k: usize, effort: Option<usize>, deliver: Deliver) -> Result<()> {
        let (filter, positions) = (self.contents.id_map.filter(), self.contents.id_map.live_positions());
        for run in Hits::runs(positions.len(), k) {
            let positions = &positions[run];
            let hits = self.with_stored(positions, |queries| {
                queries.each_distinct_once(|queries| self.nearest(queries, k + 1, effort, filter))
            })?;
            deliver(hits.without_selves(positions.iter().map(|&position| filter.id(position)))?)?;
        }
        Ok(())
    }

    pub fn within(&self, queries: Rows, radius: f64, selection: Selection) -> Result<Hits> {
        require!(!radius.is_nan(), "the radius is NaN");
        let goal = Goal::Within { radius, rounded: self.distance_type(queries.dtype) == Dtype::F32 };
        let allowed = self.contents.id_map.selection(selection.allow, selection.deny)?;
        let filter = self.filter_of(&allowed);
        self.with_queries(queries, |queries| self.within_from(FIRST_RADIUS_COUNT, queries, goal, filter))
    }

    fn filter_of<'a>(&'a self, allowed: &'a Option<Mask>) -> Filter<'a> {
        let filter = self.contents.id_map.filter();
        Filter { mask: allowed.as_ref().or(filter.mask), ..filter }
    }

    /// The type in which distances to such queries are reported.
    pub fn distance_type(&self, queries: Dtype) -> Dtype {
        let table = self.table();
        if table.metric.counts_bits() { Dtype::F32 } else { table.dtype.max(queries).max(Dtype::F32) }
    }

    pub(super) fn with_queries<T>(
        &self,
        given: Rows,
        search: impl FnOnce(Queries) -> Result<T>,
    ) -> Result<T> {
        given.require_width("queries", "the index", (self.len(), self.width))?;
        given.check(self.parameters.metric, "queries")?;
        if let Some(codes) = self.encode(given, "queries")? {
            return search(Queries { rows: codes.rows(), routing: given });
        }
        let rows = given.narrowed(self.table().dtype)?;
        search(Queries { rows: rows.rows(), routing: rows.rows() })
    }

    pub(super) fn with_stored<T>(
        &self,
        positions: &[u32],
        search: impl FnOnce(Queries) -> Result<T>,
    ) -> Result<T> {
        let rows = self.table().gather(positions)?;
        let routing =
            self.structure.as_ref().map_or(Ok(None), |structure| structure.routing_of(positions))?;
        search(Queries { rows: rows.rows(), routing: routing.as_ref().map_or(rows.rows(), Matrix::rows) })
    }

    /// Exactly `k` hits for each query; the filter must allow that many rows.
    pub(super) fn nearest(
        &self,
        queries: Queries,
        k: usize,
        asked_effort: Option<usize>,
        filter: Filter,
    ) -> Result<Hits> {
        let Some((structure, effort)) = self.route(k, asked_effort, filter) else {
            return self.exactly(queries.rows, Goal::Nearest(k), filter);
        };
        if let (None, Some(mask), Some(effort)) = (asked_effort, filter.mask, self.tuning.effort) {
            let share = mask.count as f64 / self.table().len as f64;
            return FilteredSearch { index: self, structure, effort, k, filter }.nearest(queries, share);
        }
        queries.completed(self.through(structure, queries, k, effort, filter)?, k, |queries| {
            // A few more cells usually hold the missing rows, and a scan always does.
            let (more, table) = (effort.saturating_mul(4), self.table());
            if structure.cost(table, more) < table.len {
                self.nearest(queries, k, Some(more), filter)
            } else {
                self.exactly(queries.rows, Goal::Nearest(k), filter)
            }
        })
    }

    fn within_from(&self, k: usize, queries: Queries, goal: Goal, filter: Filter) -> Result<Hits> {
        let metric = self.table().metric;
        if k >= filter.mask.map_or(self.len(), |mask| mask.count) || self.route(k, None, filter).is_none() {
            return self.exactly(queries.rows, goal, filter);
        }
        let (mut inside, mut unfinished) = (Hits::default(), Vec::new());
        for (query, list) in (0..).zip(self.nearest(queries, k, None, filter)?.lists()) {
            let count = list.partition_point(|hit| goal.reaches(metric, hit.score));
            unfinished.extend((count == k).then_some(query));
            inside.push(&list[..count])?;
        }
        if unfinished.is_empty() {
            return Ok(inside);
        }
        inside.replace(
            &unfinished,
            &queries.with_subset(&unfinished, |rest| self.within_from(4 * k, rest, goal, filter))?,
        )
    }

    /// The structure and effort to search with, or none to scan.
    fn route(&self, k: usize, effort: Option<usize>, filter: Filter) -> Option<(&dyn Structure, usize)> {
        let structure = self.structure.as_deref()?;
        if let Some(effort) = effort {
            return Some((structure, effort));
        }
        let stored = self.table().len;
        let searchable = filter.mask.map_or(stored, |mask| mask.count);
        let effort = structure.scaled_effort(self.tuning.effort?, k, searchable as f64 / stored as f64);
        let tuned = self.parameters.recall.is_some() || filter.mask.is_some();
        (!tuned
            || structure.cost(self.table(), effort)
                < searchable.saturating_mul(FILTERED_SCAN_COST).min(stored))
        .then_some((structure, effort))
    }

    /// What the structure finds, together with the rows that it has not taken in yet.
    pub(super) fn through(
        &self,
        structure: &dyn Structure,
        queries: Queries,
        k: usize,
        effort: usize,
        filter: Filter,
    ) -> Result<Hits> {
        let (table, goal) = (self.table(), Goal::Nearest(k));
        let found = structure.search(table, queries, k, effort, filter)?;
        if structure.covered() == table.len {
            return Ok(found);
        }
        let (short, others) = (found.shorter_than(k), structure.covered()..table.len);
        let others = scan_range(table, others, queries.rows, goal, Filter { depth: None, ..filter })?;
        // The other rows must not fill a list that the structure has left short.
        Hits::merge(vec![found, others], goal)?.replace(&short, &Hits::none(short.len()))
    }
}

/// A structure has to beat a scan of this many rows for each that is allowed.
const FILTERED_SCAN_COST: usize = 2;

impl Queries<'_> {
    /// Equal rows tie with all their equals, so searching for each would take the square of their number.
    fn each_distinct_once(self, search: impl FnOnce(Queries) -> Result<Hits>) -> Result<Hits> {
        let (mut seen, mut distinct) = (HashMap::with_capacity(self.rows.len), Vec::new());
        let content = |query: u32| [self.rows, self.routing].map(|rows| rows.row(query as usize).bytes());
        let place_of = |query: u32| {
            let place = *seen.entry(crc32fast::hash(content(query)[0])).or_insert(distinct.len());
            if distinct.get(place).is_some_and(|&first| content(first) == content(query)) {
                return place;
            }
            distinct.push(query);
            distinct.len() - 1
        };
        let places: Vec<usize> = (0..self.rows.len as u32).map(place_of).collect();
        if distinct.len() == places.len() {
            return search(self);
        }
        let (found, mut hits) = (self.with_subset(&distinct, search)?, Hits::default());
        places.into_iter().try_for_each(|place| hits.push(found.of(place)))?;
        Ok(hits)
    }

    /// Replaces the lists that have fewer than `k` hits by what `search` finds for their queries.
    pub(super) fn completed(
        self,
        hits: Hits,
        k: usize,
        search: impl FnOnce(Queries) -> Result<Hits>,
    ) -> Result<Hits> {
        let short = hits.shorter_than(k);
        if short.is_empty() { Ok(hits) } else { hits.replace(&short, &self.with_subset(&short, search)?) }
    }

    pub(super) fn with_subset<T>(
        self,
        numbers: &[u32],
        search: impl FnOnce(Queries) -> Result<T>,
    ) -> Result<T> {
        let (rows, routing) = (self.rows.gather(numbers)?, self.routing.gather(numbers)?);
        search(Queries { rows: rows.rows(), routing: routing.rows() })
    }
}
