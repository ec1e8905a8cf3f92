//! SASH, the spatial approximation sample hierarchy (Houle and Sakuma), alone or above a proximity graph.
//!
//! The [`published`] structure is a [`hierarchy`] of random samples, each half the size of the next. Its
//! lower levels are where it loses time, so the default, [`with_graph`], keeps the hierarchy for the top
//! levels only. Those give each row its place in memory and each query its start in a proximity [`graph`] of
//! all rows.

mod beam;
mod codes;
mod graph;
mod hierarchy;
mod links;
mod published;
mod space;
#[cfg(test)]
mod tests;
mod visited;
mod with_graph;

pub(super) use beam::MOST_NODES;
use serde::{Deserialize, Serialize};

use super::{Built, Structure};
use crate::file::Reader;
use crate::search::Table;
use crate::{Metric, Result, Rows, random, require};

/// How many nodes a descent keeps on each level.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// The effort, on every level.
    Uniform,
    /// Rising geometrically to the effort on the last level.
    Geometric,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SashParameters {
    pub parents: usize,
    pub children: usize,
    pub refine: bool,
    pub pattern: Pattern,
}

impl SashParameters {
    pub(super) fn check(&self) -> Result<()> {
        require!((1..=256).contains(&self.parents), "parents must be from 1 to 256, not {}", self.parents);
        // A level can have three times the nodes of the one above, and each needs a parent.
        require!(
            (3..=4096).contains(&self.children),
            "children must be from 3 to 4096, not {}",
            self.children
        );
        Ok(())
    }
}

pub(super) fn build(
    metric: Metric,
    rows: Rows,
    largest: f64,
    parameters: SashParameters,
    seed: u64,
) -> Result<Built> {
    let (table, shuffled) = (Table::of_rows(metric, rows, largest), random::shuffled(rows.len, seed));
    if parameters.refine {
        with_graph::build(table, shuffled, parameters, seed)
    } else {
        published::build(table, shuffled, parameters)
    }
}

pub(super) fn load(file: &Reader, table: Table, parameters: SashParameters) -> Result<Box<dyn Structure>> {
    crate::error::intact(table.rows.is_some() && table.tiles.is_none(), "its rows are packed")?;
    Ok(match parameters.refine {
        true => Box::new(with_graph::SashWithGraph::load(file, table)?),
        false => Box::new(published::Published::load(file, table, parameters)?),
    })
}
