//! Lee and Yoon's index: an inverted file whose cells hold spherical-hashing codes instead of rows.
//!
//! A query picks cells by its raw row and scans them by Hamming distance. Once the rows are gone, the spheres
//! and centres can never be trained again. So an index that begins with very few keeps them for a while.

use super::ivf::Ivf;
use super::{Build, Built, Contents, Queries, Structure};
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::search::{Filter, Hits, Storage, Table};
use crate::spheres::Spheres;
use crate::{Dtype, Matrix, Metric, Result, Rows};

/// With fewer rows than this, the first training is too poor to last, so the rows are kept.
const FEWEST_TO_TRAIN_ONCE: usize = 32;
/// Kept rows are dropped at the first training on this many, which is ample for spheres and centres.
const AMPLE_TO_TRAIN: usize = 2048;

pub struct Hashed {
    spheres: Spheres,
    cells: Ivf,
    /// The rows by number, while they are too few to train on for good.
    originals: Option<Matrix>,
}

/// The metric and the width of the codes.
pub fn stored_as(bits: usize) -> (Metric, usize) {
    (Metric::Hamming, bits / 8)
}

pub fn build(
    rows: Rows,
    largest: f64,
    bits: usize,
    cells: Option<usize>,
    seed: u64,
    build: Build,
) -> Result<Built> {
    let (metric, width) = stored_as(bits);
    if rows.len == 0 {
        return Ok(Built::without_structure(Storage::unpacked(
            metric,
            Matrix::zeroed(Dtype::U8, 0, width)?,
            0.0,
        )));
    }
    let enough = match build {
        Build::First => FEWEST_TO_TRAIN_ONCE,
        Build::Repeated => AMPLE_TO_TRAIN,
    };
    let originals = (rows.len < enough).then(|| rows.converted(Dtype::F64)).transpose()?;
    let spheres = Spheres::fit(rows, bits, seed)?;
    let (cells, order) = Ivf::train(Metric::Euclidean, rows, largest, cells, seed)?;
    let hashed = Hashed { spheres, cells, originals };
    let storage = Storage::packed(metric, hashed.codes(rows, "X")?.rows(), Some(&order), 255.0)?;
    Ok(Built { storage, order: Some(order), structure: Some(Box::new(hashed)) })
}

impl Hashed {
    pub fn load(file: &Reader, table: Table, width: usize) -> Result<Self> {
        let spheres = Spheres::load(file)?;
        let pivots = spheres.pivots.rows();
        intact((pivots.len, pivots.width) == (8 * table.width, width), "its spheres do not match its codes")?;
        let originals = file.has("originals").then(|| Matrix::load(file, "originals")).transpose()?;
        let covers = |rows: &Matrix| rows.rows().width == width && rows.rows().len >= table.len;
        intact(originals.as_ref().is_none_or(covers), "its rows do not match its codes")?;
        Ok(Self { spheres, cells: Ivf::load(file, table, Metric::Euclidean, width)?, originals })
    }

    fn codes(&self, rows: Rows, name: &str) -> Result<Matrix> {
        let mut codes = Matrix::zeroed(Dtype::U8, rows.len, self.spheres.radii.len() / 8)?;
        self.spheres.encode(rows, name, codes.values_mut()?)?;
        Ok(codes)
    }
}

impl Structure for Hashed {
    fn covered(&self) -> usize {
        self.cells.covered()
    }

    fn search(
        &self,
        table: Table,
        queries: Queries,
        k: usize,
        effort: usize,
        filter: Filter,
    ) -> Result<Hits> {
        self.cells.search(table, queries, k, effort, filter)
    }

    fn usual_effort(&self) -> usize {
        self.cells.usual_effort()
    }

    fn scaled_effort(&self, effort: usize, k: usize, share: f64) -> usize {
        self.cells.scaled_effort(effort, k, share)
    }

    fn cost(&self, table: Table, effort: usize) -> usize {
        self.cells.cost(table, effort)
    }

    fn before_append(&mut self, first: usize, added: Rows) -> Result<()> {
        self.originals.as_mut().map_or(Ok(()), |originals| originals.put(first, added))
    }

    fn insert(&mut self, contents: &mut Contents, added: Rows) -> Result<()> {
        // Inserting may renumber the rows, which `originals` could not follow. Searches scan them meanwhile.
        if self.originals.is_some() { Ok(()) } else { self.cells.insert(contents, added) }
    }

    /// Rows of any type have codes, and only the originals can be trained on.
    fn needs_rebuild(&self, is_outgrown: bool, _rows_fit: bool) -> bool {
        is_outgrown && self.originals.is_some()
    }

    fn originals(&self) -> Option<Rows<'_>> {
        self.originals.as_ref().map(Matrix::rows)
    }

    fn compact(&mut self, contents: &mut Contents, _are_few: bool) -> Result<bool> {
        if self.originals.is_some() { Ok(false) } else { self.cells.regroup(contents).map(|()| true) }
    }

    fn encode(&self, rows: Rows, name: &str) -> Result<Option<Matrix>> {
        self.codes(rows, name).map(Some)
    }

    fn routing_of(&self, positions: &[u32]) -> Result<Option<Matrix>> {
        self.cells.centres_of(positions).map(Some)
    }

    fn save<'a>(&'a self, file: &mut Writer<'a>) {
        self.originals.iter().for_each(|originals| originals.rows().save(file, "originals"));
        self.spheres.save(file);
        self.cells.save(file);
    }
}
