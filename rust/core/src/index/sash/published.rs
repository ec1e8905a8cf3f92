//! SASH as Houle and Sakuma published it: every row is a node, and a query returns the best of its descent.

use super::hierarchy::Hierarchy;
use super::space::{Space, Walks, in_tasks, keep_lowest, walk_cost_in_batch};
use super::{Pattern, SashParameters};
use crate::file::{Reader, Writer};
use crate::index::{Built, Contents, Queries, Structure};
use crate::search::{Filter, Hits, Storage, Table};
use crate::{Result, Rows};

/// Measuring a row on a descent takes as long as this many rows of a scan.
const STEP_COST: usize = 4;

pub struct Published {
    hierarchy: Hierarchy,
    parameters: SashParameters,
}

pub fn build(given: Table, shuffled: Vec<u32>, parameters: SashParameters) -> Result<Built> {
    let storage = Storage::unpacked(given.metric, given.gather(&shuffled)?, given.largest);
    let hierarchy = Hierarchy::build(Space::of(storage.table()), parameters.parents, parameters.children)?;
    Ok(Built {
        storage,
        order: Some(shuffled),
        structure: Some(Box::new(Published { hierarchy, parameters })),
    })
}

impl Published {
    pub fn load(file: &Reader, table: Table, parameters: SashParameters) -> Result<Self> {
        Ok(Self { hierarchy: Hierarchy::load(file, table.len)?, parameters })
    }

    /// How many nodes are kept on each level.
    fn widths(&self, effort: usize) -> Vec<usize> {
        let (last, nodes) = (self.hierarchy.len.ilog2(), self.hierarchy.len as f64);
        let least = self.parameters.parents * self.parameters.children / 2;
        let width = |level: u32| match self.parameters.pattern {
            Pattern::Uniform => effort,
            Pattern::Geometric => {
                let power = 1.0 - f64::from(last - level) / nodes.log2().max(1.0);
                ((effort as f64).powf(power).ceil() as usize).max(least)
            }
        };
        (0..=last).map(width).collect()
    }
}

impl Structure for Published {
    fn covered(&self) -> usize {
        self.hierarchy.len
    }

    fn search(
        &self,
        table: Table,
        queries: Queries,
        k: usize,
        effort: usize,
        filter: Filter,
    ) -> Result<Hits> {
        let widths = self.widths(effort.max(k));
        in_tasks(table, queries.rows, self.cost(table, effort.max(k)), filter, |queries, filter| {
            let walks = Walks::on_rows(table, queries);
            let space = walks.space;
            walks.run(table, queries, k, filter, |query, computer, candidates| {
                self.hierarchy.descend(space, computer, 0, |level, seen| {
                    if level > 0 && filter.hold_out.is_some() {
                        seen.retain(|&entry| !filter.holds_out(query, entry as u32));
                    }
                    let visible = |&&entry: &&i64| {
                        (filter.depth.is_some() || filter.allows(entry as u32))
                            && !filter.holds_out(query, entry as u32)
                    };
                    if filter.mask.is_none() {
                        keep_lowest(seen, widths[level].max(k));
                    }
                    candidates.extend(seen.iter().filter(visible));
                    keep_lowest(seen, widths[level]);
                });
                // Some to spare, for ties and for keys that are rounded.
                keep_lowest(candidates, filter.depth.unwrap_or(k).saturating_mul(2).saturating_add(16));
            })
        })
    }

    fn usual_effort(&self) -> usize {
        1
    }

    fn least_effort(&self, k: usize) -> usize {
        k
    }

    fn scaled_effort(&self, effort: usize, k: usize, share: f64) -> usize {
        (effort as f64 * (k as f64 / share / 10.0).max(1.0).sqrt()).max(k as f64 / share).ceil() as usize
    }

    fn cost(&self, _: Table, effort: usize) -> usize {
        let kept = self.widths(effort).into_iter().zip(0..).map(|(width, level)| width.min(1 << level));
        kept.sum::<usize>() * self.parameters.parents * STEP_COST
    }

    fn cost_in_batch(&self, table: Table, effort: usize, queries: usize) -> usize {
        walk_cost_in_batch(table, self.cost(table, effort) / STEP_COST, queries)
    }

    fn insert(&mut self, _: &mut Contents, _: Rows) -> Result<()> {
        Ok(())
    }

    /// The published structure has no insertion.
    fn is_outgrown(&self, stored: usize) -> bool {
        stored - self.covered() > self.covered() / 8
    }

    fn save<'a>(&'a self, file: &mut Writer<'a>) {
        self.hierarchy.save(file);
    }
}
