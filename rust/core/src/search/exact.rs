//! Searches that look at every row.

use std::ops::Range;

use super::pass::Pass;
use super::{Deliver, Filter, Goal, Hits, ScalarQuantizer, Table};
use crate::scan::{DistanceComputer, Lanes, Split, Tiles, queries_per_task};
use crate::{Metric, Result, Rows, parallel, require};

/// With fewer queries, quantising the rows for one search costs more than it saves.
const FEWEST_QUERIES_TO_QUANTIZE: usize = 96;
/// The most entries that one task keeps for all its queries.
const ENTRIES_PER_TASK: usize = 1 << 17;

/// Searches the rows in `range` for checked queries.
pub fn scan_range(
    table: Table,
    range: Range<usize>,
    queries: Rows,
    goal: Goal,
    filter: Filter,
) -> Result<Hits> {
    let kernel = table.kernel();
    let k = if let Goal::Nearest(k) = goal { k } else { 1 };
    let most_queries = queries_per_task(kernel, table.width).min((ENTRIES_PER_TASK / k).max(48));
    // Keeping and ranking a hit costs about as much as scoring 10,000 bytes.
    let pair_work = kernel.pair_work(table.width) + 10_000 * k.min(range.len()) / range.len().max(1);
    let split = Split::new(queries.len, range.len(), pair_work, most_queries);
    let tasks =
        split.queries.iter().flat_map(|queries| split.rows.iter().map(move |rows| (queries.clone(), rows)));
    let parts = parallel::map_on(split.threads, tasks, |(task, rows)| {
        let all_queries: Vec<u32> = (0..task.len() as u32).collect();
        Pass::run(table, queries.slice(task.clone()), goal, filter.for_queries(task), |pass| {
            pass.scan(range.start + rows.start..range.start + rows.end, 0..0, &all_queries)?;
            pass.drain()
        })
    })?;
    let mut parts = parts.into_iter();
    let merged =
        split.queries.iter().map(|_| Hits::merge(parts.by_ref().take(split.rows.len()).collect(), goal));
    Hits::concat(merged.collect::<Result<_>>()?)
}

/// Searches all the rows for checked queries, by codes that are made for them if that pays.
pub fn scan_all(table: Table, queries: Rows, goal: Goal, filter: Filter) -> Result<Hits> {
    let k = if let Goal::Nearest(k) = goal { k } else { 1 };
    let quantized = quantized_for(table, queries.len, k, Some(queries))?;
    scan_range(table.with_codes(&quantized), 0..table.len, queries, goal, filter)
}

fn quantized_for(
    table: Table,
    query_count: usize,
    k: usize,
    queries: Option<Rows>,
) -> Result<Option<(ScalarQuantizer, Tiles)>> {
    let pays = table.kernel().lanes != Lanes::U8 && query_count >= FEWEST_QUERIES_TO_QUANTIZE;
    if pays { table.quantize(k, queries) } else { Ok(None) }
}

/// The `k` nearest rows of each query, or of each row without itself, with nothing kept for later.
pub fn knn(metric: Metric, rows: Rows, queries: Option<Rows>, k: usize, deliver: Deliver) -> Result<()> {
    let asked = queries.unwrap_or(rows);
    if let Some(queries) = queries {
        queries.require_width("queries", "X", (rows.len, rows.width))?;
        queries.check(metric, "queries")?;
    }
    let narrowed = asked.narrowed(rows.dtype)?;
    let asked = narrowed.rows();
    // A distance computer meets bad values by itself and cannot overflow, which spares a pass over the rows.
    let unchecked = k > 0 && asked.len > 0 && DistanceComputer::beats_tiles(metric, asked.len, rows);
    let largest =
        if unchecked { rows.check_form(metric, "X").map(|()| 0.0)? } else { rows.check(metric, "X")? };
    let table = Table::of_rows(metric, rows, largest);
    let quantized = quantized_for(table, asked.len, k, Some(asked).filter(|_| queries.is_some()))?;
    let table = table.with_codes(&quantized);

    let wanted = (k + usize::from(queries.is_none())).max(1);
    for run in Hits::runs(asked.len, wanted) {
        let hits = scan_range(
            table,
            0..rows.len,
            asked.slice(run.clone()),
            Goal::Nearest(wanted),
            Filter::everything(),
        )?;
        let is_complete = hits.all().len() == run.len() * wanted.min(rows.len);
        require!(is_complete, "X or the queries changed while they were being searched");
        deliver(if queries.is_some() {
            hits
        } else {
            hits.without_selves(run.map(|number| number as i64))?
        })?;
    }
    Ok(())
}
