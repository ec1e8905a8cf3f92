//! The second pass: the rows of the nearest codes are ranked by their own distances.

use super::{Projected, Projection};
use crate::scan::Kernel;
use crate::search::{Entry, Filter, Goal, Hits, Ranking, Refiner, Table, entry_key};
use crate::simd::prefetch;
use crate::{Result, Rows, parallel};

pub struct Reranker<'a> {
    refiner: Refiner<'a>,
    is_faithful: &'a [bool],
    shortlist_len: usize,
    /// Codes that are nearer than this, about a step in each column, differ mostly by their rounding.
    least_sure_key: i32,
}

impl Projection {
    /// For `k` hits, in a search of this thoroughness.
    pub fn reranker<'a>(
        &self,
        table: Table<'a>,
        queries: Rows<'a>,
        projected: &'a Projected,
        (k, thoroughness): (usize, f64),
        filter: Filter<'a>,
    ) -> Reranker<'a> {
        let kernel =
            Kernel::fitting(table.metric, table.dtype.join(queries.dtype), table.width, table.largest);
        Reranker {
            refiner: Refiner { table, queries, kernel, bounds: Vec::new(), filter, goal: Goal::Nearest(k) },
            is_faithful: &projected.is_faithful,
            shortlist_len: self.shortlist_len(k, thoroughness),
            least_sure_key: self.width() as i32,
        }
    }
}

impl Reranker<'_> {
    /// The best of each of these queries' shortlists, or nothing where codes are no guide to its neighbours.
    ///
    /// `candidates` lists different rows for a query, with their codes' keys, nearest first.
    pub fn run(
        self,
        queries: impl ExactSizeIterator<Item = usize>,
        mut candidates: impl FnMut(usize, &mut Vec<Entry>),
    ) -> Result<Hits> {
        let (refiner, k) = (&self.refiner, self.refiner.goal.count());
        let (mut hits, mut ranking) =
            (Hits::with_capacity(queries.len(), queries.len() * k)?, Ranking::default());
        let mut shortlist = Vec::with_capacity(64);
        let mut queries = queries.peekable();
        while let Some(query) = queries.next() {
            queries.peek().inspect(|&&next| prefetch(refiner.queries.row(next).bytes()));
            shortlist.clear();
            if self.is_faithful[query] {
                candidates(query, &mut shortlist);
            }
            refiner.filter.keep_allowed_of_sorted(&mut shortlist, k);
            shortlist.truncate(self.shortlist_len);
            let is_blurred = shortlist.last().is_some_and(|&last| entry_key(last) < self.least_sure_key);
            refiner.rank_all(query, &mut shortlist, &mut ranking)?;
            let is_unresolved = is_blurred && ranking.ranked.last().is_some_and(|(hit, _)| hit.score != 0.0);
            hits.push(ranking.hits().take(if is_unresolved { 0 } else { k }))?;
            if hits.queries() % 32 == 0 {
                parallel::checkpoint()?;
            }
        }
        Ok(hits)
    }
}
