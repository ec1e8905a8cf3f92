//! What every walk needs: rows to measure, and the set of visited nodes.

use std::cell::RefCell;

use crate::buffer::LINE;
use crate::scan::{DistanceComputer, Kernel, Lanes};
use crate::search::{Bound, Entry, Filter, Goal, Hit, Hits, Ranking, Refiner, Table, entry};
use crate::simd::prefetch_line;
use crate::{Result, Rows, parallel};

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

    /// The rows of an unpacked table, as `queries` are compared with them, and the bounds of those keys.
    pub fn seen_from(table: Table<'a>, queries: Rows) -> (Self, Vec<Bound>) {
        let kernel =
            Kernel::fitting(table.metric, table.dtype.join(queries.dtype), table.width, table.largest);
        let inexact = if kernel.lanes == Lanes::U8 { 0 } else { queries.len };
        // A distance computer scores inner products precisely, so their bound needs no magnitude.
        let bounds = (0..inexact).map(|query| Bound::rounded(kernel, queries.row(query), 0.0)).collect();
        (Self { kernel, ..Self::of(table) }, bounds)
    }

    #[inline]
    pub fn computer(&self, position: u32) -> DistanceComputer<'a> {
        DistanceComputer::new(self.kernel, self.rows.row(position as usize))
    }

    /// Starts loading the rows at `positions`. The processor goes on by itself where they are long.
    #[inline(always)]
    pub fn fetch(&self, positions: &[u32]) {
        let (first, row_bytes) = (self.rows.bytes().as_ptr(), self.rows.row_bytes());
        let lines = row_bytes.div_ceil(LINE).min(8) + usize::from(!row_bytes.is_multiple_of(LINE));
        for line in 0..lines {
            let offset = (line * LINE).min(row_bytes - 1);
            positions
                .iter()
                .for_each(|&at| prefetch_line(first.wrapping_add(at as usize * row_bytes + offset)));
        }
    }

    /// Appends an entry for each of `positions`.
    #[inline]
    pub fn measure(&self, computer: &DistanceComputer, positions: &[u32], entries: &mut Vec<Entry>) {
        let mut keys = [0; 64];
        for run in positions.chunks(keys.len()) {
            computer.measure(self.rows, run, &mut keys);
            entries.extend(run.iter().zip(&keys).map(|(&position, &key)| entry(key, position)));
        }
    }
}

/// A set of nodes that is emptied in time proportional to its size.
#[derive(Default)]
pub struct Visited {
    bits: Vec<u64>,
    nodes: Vec<u32>,
}

impl Visited {
    /// Runs `walk` with this thread's set, emptied and able to hold nodes below `len`.
    pub fn with<T>(len: usize, walk: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static VISITED: RefCell<Visited> = RefCell::default());
        VISITED.with_borrow_mut(|visited| {
            visited.bits.resize(visited.bits.len().max(len.div_ceil(64)), 0);
            visited.clear();
            walk(visited)
        })
    }

    pub fn clear(&mut self) {
        self.nodes.drain(..).for_each(|node| self.bits[node as usize / 64] = 0);
    }

    /// Adds `nodes`, and returns where in [`Self::nodes`] those that are new now lie.
    #[inline(always)]
    pub fn extend(&mut self, nodes: &[u32]) -> std::ops::Range<usize> {
        let start = self.nodes.len();
        self.nodes.extend_from_slice(nodes);
        let (fresh, mut count) = (&mut self.nodes[start..], 0);
        for &node in nodes {
            let (word, bit) = (&mut self.bits[node as usize / 64], 1 << (node % 64));
            fresh[count] = node;
            count += usize::from(*word & bit == 0);
            *word |= bit;
        }
        self.nodes.truncate(start + count);
        start..start + count
    }

    /// In the order in which they were added.
    #[inline(always)]
    pub fn nodes(&self) -> &[u32] {
        &self.nodes
    }
}

/// The queries of one task, as a walk sees them.
pub struct Walks<'a> {
    pub space: Space<'a>,
    pub queries: Rows<'a>,
    pub bounds: Vec<Bound>,
}

impl Walks<'_> {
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
            walk(query, &DistanceComputer::new(self.space.kernel, self.queries.row(query)), &mut candidates);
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

/// Leaves the `count` lowest entries, in any order.
pub fn keep_lowest(entries: &mut Vec<Entry>, count: usize) {
    if count < entries.len() {
        entries.select_nth_unstable(count);
        entries.truncate(count);
    }
}
