//! Searches among some of the rows, at the usual recall.
//!
//! A structure is tuned to find the rows nearest to a query, whichever they are. So it looks for the nearest
//! few of *all* rows, and answers only if enough of those are allowed. The queries that lie among other rows
//! search deeper, for as long as that is cheap beside a scan of the allowed rows.

use super::{Index, Queries, Structure};
use crate::Result;
use crate::search::{Filter, Goal, Hits};

/// An effort finds this many times the rows that it is meant for, at nearly the same recall.
const DEPTH_MARGIN: f64 = 1.5;
const DEEPENING: f64 = 4.0;
/// Where more is allowed, a search starts as it would with no filter.
const NEARLY_ALL: f64 = 0.95;
/// As shares of a scan: a round this cheap is worth trying unseen, and one this dear is never worth it.
const CHEAP_ROUND: f64 = 0.06;
const DEAR_ROUND: f64 = 0.6;
/// Between the two, every so many queries try it first.
const PILOT_STEP: usize = 16;
const FEWEST_PILOTS: usize = 4;
/// Keeping one more of the nearest rows costs as much as scanning so many bytes of packed rows.
const HIT_BYTES: usize = 80_000;

#[derive(Clone, Copy)]
pub struct FilteredSearch<'a> {
    pub index: &'a Index,
    pub structure: &'a dyn Structure,
    /// For ten hits among all rows.
    pub effort: usize,
    pub k: usize,
    pub filter: Filter<'a>,
}

impl FilteredSearch<'_> {
    /// `share` is how much of the rows around these queries is taken to be allowed.
    pub fn nearest(self, queries: Queries, share: f64) -> Result<Hits> {
        let Self { index, structure, k, filter, .. } = self;
        let (table, count) = (index.table(), queries.rows.len);
        let (effort, depth) =
            (structure.scaled_effort(self.effort, k, share), DEPTH_MARGIN * k as f64 / share);
        let round = |queries: Queries| {
            index.through(structure, queries, k, effort, Filter { depth: Some(depth as usize + 2), ..filter })
        };
        let cost =
            structure.cost_in_batch(table, effort, count) as f64 + depth * (HIT_BYTES / table.width) as f64;
        let price = cost / index.scan_cost(count, filter);
        let pilots: Vec<u32> = (0..count as u32).step_by(PILOT_STEP).collect();
        let pays = if share > NEARLY_ALL || price < CHEAP_ROUND {
            true
        } else if price > DEAR_ROUND || pilots.len() < FEWEST_PILOTS {
            price < DEAR_ROUND / 2.0
        } else {
            let unanswered = queries.with_subset(&pilots, round)?.shorter_than(k).len();
            price + (unanswered as f64 / pilots.len() as f64) < 1.0
        };
        if !pays || depth >= table.len as f64 {
            return index.exactly(queries.rows, Goal::Nearest(k), filter);
        }
        queries.completed(round(queries)?, k, |others| self.nearest(others, share / DEEPENING))
    }
}
