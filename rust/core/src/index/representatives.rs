//! Thins a set of rows as Fukata, Houle and Washio do: keep a random remaining row, drop it and its nearest
//! remaining neighbours, `k` rows in all, and repeat.

use super::Index;
use crate::search::Filter;
use crate::{Result, random};

/// The neighbours of this many rows are looked up together, with some to spare for those taken meanwhile.
const BATCH_LEN: usize = 48;

impl Index {
    /// The ids of `ceil(len / k)` rows, in the order in which they were kept.
    pub fn representatives(&self, k: usize, effort: Option<usize>, seed: u64) -> Result<Vec<i64>> {
        let (id_map, live) = (&self.contents.id_map, self.contents.id_map.live_positions());
        let (mut remaining, mut kept) = (id_map.mask_of(&self.ids()), Vec::new());
        let insertion_order = random::shuffled(live.len(), seed);
        let mut insertion_order = insertion_order.iter().map(|&number| live[number as usize]);
        let mut batch: Vec<u32> = Vec::new();
        while remaining.count > 0 {
            batch.extend(
                insertion_order
                    .by_ref()
                    .filter(|&at| remaining.has(at as usize))
                    .take(BATCH_LEN - batch.len()),
            );
            let wanted = k.saturating_add(k / 2 + 2).min(remaining.count);
            let filter = Filter { mask: Some(&remaining), ..id_map.filter() };
            let hits = self.with_stored(&batch, |queries| self.nearest(queries, wanted, effort, filter))?;
            let mut postponed = Vec::new();
            for (&position, list) in batch.iter().zip(hits.lists()) {
                if !remaining.has(position as usize) {
                    continue;
                }
                let needed = k.min(remaining.count) - 1;
                let near = list.iter().filter_map(|hit| id_map.find(hit.id));
                let near: Vec<u32> =
                    near.filter(|&at| at != position && remaining.has(at as usize)).take(needed).collect();
                if near.len() < needed || !postponed.is_empty() {
                    postponed.push(position);
                    continue;
                }
                kept.push(id_map.filter().id(position));
                near.iter().chain([&position]).for_each(|&at| remaining.set(at as usize, false));
            }
            batch = postponed;
        }
        Ok(kept)
    }
}
