//! Exact searches of an index's rows: in place, or in a copy of the allowed ones.

use super::Index;
use crate::search::{Filter, Goal, Hits, Table, scan_all};
use crate::{Result, Rows, parallel};

// What a byte costs, where scoring it against one query of a batch costs 1.
const READ_COST: usize = 8;
const COPY_COST: usize = 48;
/// For a whole value.
const QUANTIZE_COST: usize = 300;
const MOST_COPIED_BYTES: usize = 256 << 20;

impl Index {
    pub(super) fn exactly(&self, queries: Rows, goal: Goal, filter: Filter) -> Result<Hits> {
        let (table, [in_place, copied]) = (self.table(), self.scan_costs(queries.len, filter));
        if table.len == 0 || filter.mask.is_some_and(|mask| mask.count == 0) {
            return Ok(Hits::none(queries.len));
        }
        let Some(mask) = filter.mask.filter(|_| copied < in_place) else {
            return scan_all(table, queries, goal, filter);
        };
        let positions: Vec<u32> = mask.positions().collect();
        let runs = parallel::ranges(positions.len(), MOST_COPIED_BYTES / (table.width * table.dtype.size()));
        let scan_run = |positions: &[u32]| {
            let (rows, ids): (_, Vec<_>) =
                (table.gather(positions)?, positions.iter().map(|&at| filter.id(at)).collect());
            let filter = Filter { ids: Some(&ids), first_wins: filter.first_wins, ..Filter::default() };
            scan_all(Table::of_rows(table.metric, rows.rows(), table.largest), queries, goal, filter)
        };
        Hits::merge(runs.map(|run| scan_run(&positions[run])).collect::<Result<_>>()?, goal)
    }

    /// The packed rows that a scan would get through in the time of [`Self::exactly`].
    pub(super) fn scan_cost(&self, queries: usize, filter: Filter) -> f64 {
        let [in_place, copied] = self.scan_costs(queries, filter);
        in_place.min(copied) / (queries + READ_COST) as f64
    }

    /// The work for each column, in place and with a copy.
    fn scan_costs(&self, queries: usize, filter: Filter) -> [f64; 2] {
        let (table, packed) = (self.table(), queries + READ_COST);
        let value_bytes = Table { tiles: None, ..table }.kernel().dtype().size();
        let of_rows = (packed * value_bytes).min(packed + QUANTIZE_COST);
        let in_place = table.len as f64 * if table.tiles.is_some() { packed } else { of_rows } as f64;
        let allowed = filter.mask.filter(|_| filter.hold_out.is_none()).map(|mask| mask.count as f64);
        [in_place, allowed.unwrap_or(f64::INFINITY) * (of_rows + COPY_COST * table.dtype.size()) as f64]
    }
}
