//! The inverted file (IVF; Sivic and Zisserman): rows lie in the cells of k-means centres, and a query scans
//! a few cells.
//!
//! Its lists hold [`projected`] codes where the rows suit a projection, and otherwise the [`whole_rows`].

mod projected;
mod router;
mod whole_rows;

pub use whole_rows::Ivf;

use super::{Built, Structure};
use crate::file::Reader;
use crate::kmeans::KMeans;
use crate::projection::Projection;
use crate::search::{Storage, Table};
use crate::{Metric, Result, Rows};
use projected::ProjectedIvf;

const ROUNDS: usize = 6;
const TRAINING_ROWS_PER_CELL: usize = 48;
const USUAL_PROBES: usize = 8;

pub fn build(metric: Metric, rows: Rows, largest: f64, cells: Option<usize>, seed: u64) -> Result<Built> {
    if let Some(ivf) = ProjectedIvf::train(Table::of_rows(metric, rows, largest), cells, seed)? {
        let storage = Storage::unpacked(metric, rows.converted(rows.dtype)?, largest);
        return Ok(Built { storage, order: None, structure: Some(Box::new(ivf)) });
    }
    let (ivf, order) = Ivf::train(metric, rows, largest, cells, seed)?;
    let storage = Storage::packed(metric, rows, Some(&order), largest)?;
    Ok(Built { storage, order: Some(order), structure: Some(Box::new(ivf)) })
}

pub fn load(file: &Reader, table: Table) -> Result<Box<dyn Structure>> {
    Ok(match Projection::load(file, table)? {
        Some(projection) => Box::new(ProjectedIvf::load(file, table, projection)?),
        None => Box::new(Ivf::load(file, table, table.metric, table.width)?),
    })
}

fn kmeans(metric: Metric, seed: u64) -> KMeans {
    KMeans { metric, rounds: ROUNDS, rows_per_centre: TRAINING_ROWS_PER_CELL, seed }
}

fn usual_probes(cells: usize) -> usize {
    USUAL_PROBES.min(cells.div_ceil(8))
}

/// The probes for the nearest `ranks` rows that match `probes` for ten.
fn scaled_probes(probes: usize, ranks: f64, rows: usize, cells: usize) -> usize {
    let to_hold_them = 2.0 * ranks * cells as f64 / rows.max(1) as f64;
    (probes as f64 * (ranks / 10.0).max(1.0).powf(0.35)).max(to_hold_them).round() as usize
}

/// The entries that a scan would get through while a query picks its cells and visits them.
fn probing_cost(probes: usize, entries: usize, cells: usize) -> usize {
    // Queries favour the fuller cells, and each visit has a price of its own.
    probes.saturating_mul(3 * entries / (2 * cells) + 64).saturating_add(cells)
}

/// Added rows wait to be sorted into their cells, and every search scans them, until they are so many.
fn most_waiting(rows: usize) -> usize {
    (rows / 256).max(256)
}
