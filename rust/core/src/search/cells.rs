//! Searches in which each query visits a few runs of rows.
//!
//! The queries of a batch are grouped by cell, so that each cell is read once and meets all its queries
//! in the tile loop.

use std::ops::Range;

use super::pass::Pass;
use super::{Filter, Goal, Hits, Table};
use crate::error::intact;
use crate::{Result, Rows, parallel, require};

/// The most visits that one task plans.
const VISITS_PER_TASK: usize = 1 << 19;

/// Cell `c` holds the positions from `offsets[c]` up to `offsets[c + 1]`.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub table: Table<'a>,
    pub offsets: &'a [u32],
}

/// The cells that some queries visit, where their number varies.
pub struct Visits {
    /// Each query's most promising cell.
    pub best: Vec<u32>,
    others: Vec<u32>,
    /// The query of each of `others`.
    visitors: Vec<u32>,
}

impl Visits {
    pub fn with_capacity(queries: usize, probes: usize) -> Self {
        let [best, others, visitors] = [1, probes, probes].map(|each| Vec::with_capacity(queries * each));
        Self { best, others, visitors }
    }

    /// Adds a cell that is not the query's best.
    #[inline(always)]
    pub fn push(&mut self, query: u32, cell: u32) {
        self.others.push(cell);
        self.visitors.push(query);
    }
}

impl Cells<'_> {
    /// A stable counting sort of items by cell. Returns the offsets and the items' numbers.
    pub fn sort(cell_of: &[u32], cells: usize) -> (Vec<u32>, Vec<u32>) {
        let mut offsets = vec![0; cells + 2];
        cell_of.iter().for_each(|&cell| offsets[cell as usize + 2] += 1);
        (2..offsets.len()).for_each(|cell| offsets[cell] += offsets[cell - 1]);
        let mut order = vec![0; cell_of.len()];
        for (item, &cell) in cell_of.iter().enumerate() {
            let next = &mut offsets[cell as usize + 1];
            order[*next as usize] = item as u32;
            *next += 1;
        }
        offsets.pop();
        (offsets, order)
    }

    /// Checks offsets that come from a file.
    pub fn check(offsets: &[u32], rows: usize) -> Result<()> {
        let fit = offsets.first() == Some(&0) && offsets.last().is_some_and(|&last| last as usize <= rows);
        intact(fit && offsets.is_sorted(), "its cells do not match its rows")
    }

    pub fn range(&self, cell: u32) -> Range<usize> {
        self.offsets[cell as usize] as usize..self.offsets[cell as usize + 1] as usize
    }

    /// The nearest rows within each query's `probes` cells, which `choose` names, best first, for a range of
    /// queries.
    pub fn search(
        &self,
        queries: Rows,
        probes: usize,
        choose: &(dyn Fn(Range<usize>) -> Result<Vec<u32>> + Sync),
        k: usize,
        filter: Filter,
    ) -> Result<Hits> {
        let (threads, tasks) = self.tasks(queries.len, probes, k);
        let parts = parallel::map_on(threads, tasks, |task| {
            let cells = choose(task.clone())?;
            Pass::run(
                self.table,
                queries.slice(task.clone()),
                Goal::Nearest(k),
                filter.for_queries(task),
                |pass| {
                    // The best cell goes first, and sets a limit that few rows of the others pass.
                    self.visit(pass, &cells, probes, 0..probes.min(1))?;
                    self.visit(pass, &cells, probes, probes.min(1)..probes)?;
                    pass.drain()
                },
            )
        })?;
        Hits::concat(parts)
    }

    /// Scans the cells that each query visits for `count` rows, on this thread, and lets `finish` have them.
    ///
    /// `finish` also gets the queries in the order of their best cells, in which they share the most rows.
    pub fn scan_visits<T>(
        &self,
        (queries, visits): (Rows, &Visits),
        count: usize,
        filter: Filter,
        finish: impl FnOnce(&mut Pass, &[u32]) -> Result<T>,
    ) -> Result<T> {
        Pass::run(self.table, queries, Goal::Nearest(count), filter, |pass| {
            let mut scan = |range, upcoming, queries: &[u32]| pass.scan(range, upcoming, queries);
            self.for_each_visited(&visits.best, |visit| visit, &mut scan)?;
            self.for_each_visited(&visits.others, |visit| visits.visitors[visit as usize], scan)?;
            finish(pass, &self.by_cell(&visits.best))
        })
    }

    /// The nearest rows within one cell for each query.
    pub fn search_one(&self, queries: Rows, cells: &[u32], k: usize) -> Result<Hits> {
        self.in_order_of_cells(queries, cells, k, |pass, cells| {
            self.visit(pass, cells, 1, 0..1)?;
            pass.drain()
        })
    }

    /// [`Self::search_one`] in several tables of bytes with the same cells, as if they were one.
    ///
    /// A hit's id is `id_of` its part and its position there.
    pub fn search_parts(
        parts: &[Self],
        queries: Rows,
        cells: &[u32],
        k: usize,
        id_of: impl Fn(usize, usize) -> i64 + Sync,
    ) -> Result<Hits> {
        let mut firsts = vec![0];
        parts.iter().for_each(|part| firsts.push(firsts[firsts.len() - 1] + part.table.len));
        require!(firsts[parts.len()] < u32::MAX as usize, "the parts have more than 2^32 rows");
        parts[0].in_order_of_cells(queries, cells, k, |pass, cells| {
            for (part, &first) in parts.iter().zip(&firsts) {
                part.for_each_cell(cells, 1, 0..1, |range, upcoming, queries| {
                    pass.scan_part((part.table, first), range, upcoming, queries)
                })?;
            }
            Ok(pass.drain()?.with_ids(|position| {
                let part = firsts[1..].iter().filter(|&&first| first <= position as usize).count();
                id_of(part, position as usize - firsts[part])
            }))
        })
    }

    /// Takes queries in the order of their cells, so that tasks can be small enough for the cache.
    fn in_order_of_cells(
        &self,
        queries: Rows,
        cells: &[u32],
        k: usize,
        search: impl Fn(&mut Pass, &[u32]) -> Result<Hits> + Sync,
    ) -> Result<Hits> {
        let order = self.by_cell(cells);
        let (threads, _) = self.tasks(queries.len, 1, k);
        let task_len = queries.len.div_ceil(threads).clamp(1, 1024);
        let parts = parallel::map_on(threads, order.chunks(task_len), |task| {
            let cells: Vec<u32> = task.iter().map(|&query| cells[query as usize]).collect();
            let (queries, goal) = (queries.gather(task)?, Goal::Nearest(k));
            Pass::run(self.table, queries.rows(), goal, Filter::everything(), |pass| search(pass, &cells))
        })?;
        Hits::unshuffled(&parts, &order)
    }

    /// The nearest rows within each probed cell by itself: a list for each of `cells`, `probes` a query.
    pub fn search_each(&self, queries: Rows, cells: &[u32], probes: usize, k: usize) -> Result<Hits> {
        let (threads, tasks) = self.tasks(queries.len, probes, 8 * k * probes);
        let parts = parallel::map_on(threads, tasks, |task| {
            let cells = &cells[task.start * probes..task.end * probes];
            let by_probe = Pass::run(
                self.table,
                queries.slice(task.clone()),
                Goal::Nearest(k),
                Filter::everything(),
                |pass| {
                    let visit =
                        |probe| self.visit(pass, cells, probes, probe..probe + 1).and_then(|()| pass.drain());
                    (0..probes).map(visit).collect::<Result<Vec<_>>>()
                },
            )?;
            let mut hits =
                Hits::with_capacity(cells.len(), by_probe.iter().map(|hits| hits.all().len()).sum())?;
            for query in 0..task.len() {
                by_probe.iter().try_for_each(|found| hits.push(found.of(query)))?;
            }
            Ok(hits)
        })?;
        Hits::concat(parts)
    }

    /// Few, large tasks: the more queries a task has, the more of them share each cell.
    pub fn tasks(
        &self,
        queries: usize,
        probes: usize,
        k: usize,
    ) -> (usize, impl Iterator<Item = Range<usize>> + use<>) {
        let rows = probes * (self.table.len / self.offsets.len() + 64);
        // Alone in a cell, a query waits for memory, which is several times slower than scoring.
        let shared = (queries * probes / self.offsets.len()).clamp(1, 8);
        let query_work = rows * self.table.kernel().pair_work(self.table.width) * 8 / shared + 10_000 * k;
        let threads = parallel::threads_for(queries.saturating_mul(query_work));
        let tasks = (queries * probes.max(k)).div_ceil(VISITS_PER_TASK).max(1).next_multiple_of(threads);
        (threads, parallel::ranges(queries, queries.div_ceil(tasks)))
    }

    /// The numbers of the visits, sorted by their cells.
    fn by_cell(&self, visited: &[u32]) -> Vec<u32> {
        if visited.is_sorted() {
            return (0..visited.len() as u32).collect();
        }
        if self.offsets.len() < 8 * visited.len() {
            return Self::sort(visited, self.offsets.len() - 1).1;
        }
        let mut pairs: Vec<u64> =
            visited.iter().zip(0..).map(|(&cell, n)| u64::from(cell) << 32 | n).collect();
        pairs.sort_unstable();
        pairs.into_iter().map(|pair| pair as u32).collect()
    }

    /// Scans the given columns of `cells`, which has `probes` for each query.
    fn visit(&self, pass: &mut Pass, cells: &[u32], probes: usize, columns: Range<usize>) -> Result<()> {
        self.for_each_cell(cells, probes, columns, |range, upcoming, queries| {
            pass.scan(range, upcoming, queries)
        })
    }

    /// [`Self::for_each_visited`] over the given columns of `cells`.
    fn for_each_cell(
        &self,
        cells: &[u32],
        probes: usize,
        columns: Range<usize>,
        scan: impl FnMut(Range<usize>, Range<usize>, &[u32]) -> Result<()>,
    ) -> Result<()> {
        if columns.is_empty() {
            return Ok(());
        }
        let mut visited = Vec::with_capacity(cells.len() / probes * columns.len());
        cells.chunks_exact(probes).for_each(|cells| visited.extend(cells[columns.clone()].iter().copied()));
        match columns.len() as u32 {
            1 => self.for_each_visited(&visited, |visit| visit, scan),
            each => self.for_each_visited(&visited, |visit| visit / each, scan),
        }
    }

    /// Calls `scan` with each visited cell's rows, those of the next, and the queries that visit it.
    fn for_each_visited(
        &self,
        visited: &[u32],
        query_of: impl Fn(u32) -> u32,
        mut scan: impl FnMut(Range<usize>, Range<usize>, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let order = self.by_cell(visited);
        let mut queries = Vec::new();
        let mut groups = order.chunk_by(|&a, &b| visited[a as usize] == visited[b as usize]).peekable();
        while let Some(group) = groups.next() {
            let range_of = |group: &[u32]| self.range(visited[group[0] as usize]);
            queries.clear();
            queries.extend(group.iter().map(|&visit| query_of(visit)));
            queries.dedup();
            scan(range_of(group), groups.peek().map_or(0..0, |next| range_of(next)), &queries)?;
        }
        Ok(())
    }
}
