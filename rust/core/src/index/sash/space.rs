//! What every walk needs: rows to measure, and the ranking of what it finds.

use crate::scan::{DistanceComputer, Kernel, Lanes};
use crate::search::{Bound, Entry, Filter, Goal, Hit, Hits, Ranking, Refiner, Table, entry};
use crate::{CowRows, Result, Rows, parallel};

/// Rows, and the kernel that compares them.
#[derive(Clone, Copy)]
pub struct Space<'a> {
    pub kernel: Kernel,
    pub rows: Rows<'a>,
}

impl<'a> Space<'a> {
    /// The rows of an unpacked table, as they are compared with each other.
    pub fn of(table: Table<'a>) -> Self {
        let kernel = Kernel::fitting(table.metric.for_grouping(), table.dtype, table.width, table.largest);
        Self { kernel, rows: table.rows.expect("a SASH keeps its rows") }
    }

    #[inline]
    pub fn computer(&self, position: u32) -> DistanceComputer<'a> {
        DistanceComputer::new(self.kernel, self.rows.row(position as usize))
    }

    #[inline(always)]
    pub fn fetch(&self, positions: &[u32]) {
        DistanceComputer::fetch(self.rows, positions);
    }

    /// Appends an entry for each of `positions`.
    #[inline(always)]
    pub fn measure(&self, computer: &DistanceComputer, positions: &[u32], entries: &mut Vec<Entry>) {
        let mut keys = [0; 32];
        for run in positions.chunks(keys.len()) {
            computer.measure(self.rows, run, &mut keys);
            entries.extend(run.iter().zip(&keys).map(|(&position, &key)| entry(key, position)));
        }
    }
}

/// The queries of one task, as a walk sees them.
pub struct Walks<'a> {
    pub space: Space<'a>,
    pub queries: CowRows<'a>,
    pub bounds: Vec<Bound>,
}

impl<'a> Walks<'a> {
    /// For an unpacked table that has no codes.
    pub fn on_rows(table: Table<'a>, queries: Rows<'a>) -> Self {
        let kernel =
            Kernel::fitting(table.metric, table.dtype.join(queries.dtype), table.width, table.largest);
        let inexact = if kernel.lanes == Lanes::U8 { 0 } else { queries.len };
        // A distance computer scores inner products precisely, so their bound needs no magnitude.
        let bounds = (0..inexact).map(|query| Bound::rounded(kernel, queries.row(query), 0.0)).collect();
        Self { space: Space { kernel, ..Space::of(table) }, queries: CowRows::Borrowed(queries), bounds }
    }

    /// Ranks the candidates that `walk` finds for each query, from its number and its distance computer.
    pub fn run(
        self,
        table: Table,
        queries: Rows,
        k: usize,
        filter: Filter,
        mut walk: impl FnMut(usize, &DistanceComputer, &mut Vec<Entry>),
    ) -> Result<Hits> {
        let refiner = Refiner {
            table,
            queries,
            kernel: self.space.kernel,
            bounds: self.bounds,
            filter,
            goal: Goal::Nearest(k),
        };
        let (mut hits, mut candidates, mut ranking) = (Hits::default(), Vec::new(), Ranking::default());
        for query in 0..queries.len {
            candidates.clear();
            walk(
                query,
                &DistanceComputer::new(self.space.kernel, self.queries.rows().row(query)),
                &mut candidates,
            );
            filter.keep_allowed(&mut candidates, k);
            refiner.rank(query, &mut candidates, &mut ranking)?;
            // A walk cannot rank rows that the keys do not tell apart. Returning nothing leads to a scan.
            let unresolved = |(bound, last): (&Bound, Hit)| bound.cannot_resolve(refiner.kernel, last.score);
            let is_unresolved = refiner
                .bounds
                .get(query)
                .zip(ranking.ranked.last().map(|last| last.0))
                .is_some_and(unresolved);
            hits.push(ranking.hits().take(if is_unresolved { 0 } else { k }))?;
            if query % 8 == 7 {
                parallel::checkpoint()?;
            }
        }
        Ok(hits)
    }
}

/// Shares queries out in tasks. `cost` is that of one query, in rows scanned.
pub fn in_tasks(
    table: Table,
    queries: Rows,
    cost: usize,
    filter: Filter,
    search: impl Fn(Rows, Filter) -> Result<Hits> + Sync,
) -> Result<Hits> {
    if queries.len == 1 {
        return search(queries, filter);
    }
    let threads = parallel::threads_for(
        queries.len.saturating_mul(cost).saturating_mul(table.kernel().pair_work(table.width)),
    );
    let tasks = parallel::ranges(queries.len, queries.len.div_ceil(4 * threads).min(256));
    Hits::concat(parallel::map_on(threads, tasks, |task| {
        search(queries.slice(task.clone()), filter.for_queries(task))
    })?)
}

/// The packed rows that a scan for so many queries would get through while a walk measures `steps` rows.
pub fn walk_cost_in_batch(table: Table, steps: usize, queries: usize) -> usize {
    // A step waits for memory as long as a batch takes to score this many bytes, and one query a ninth of them.
    const STEP_BYTES: f64 = 16_000.0;
    (steps as f64 * STEP_BYTES / (table.width + 8) as f64 * queries as f64 / (queries + 8) as f64) as usize
}

/// Leaves the `count` lowest entries, in any order.
pub fn keep_lowest(entries: &mut Vec<Entry>, count: usize) {
    if count < entries.len() {
        entries.select_nth_unstable(count);
        entries.truncate(count);
    }
}
