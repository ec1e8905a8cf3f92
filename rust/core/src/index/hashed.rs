//! Lee and Yoon's index: an inverted file whose cells hold spherical-hash codes instead of rows.
//!
//! A query picks cells by its raw row and scans them by Hamming distance. The rows are gone, so the spheres
//! and centres can never be trained again.

use super::ivf::Ivf;
use super::{Built, Contents, Queries, Structure};
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::search::{Filter, Hits, Storage, Table};
use crate::spheres::Spheres;
use crate::{Dtype, Matrix, Metric, Result, Rows};

pub struct Hashed {
    spheres: Spheres,
    cells: Ivf,
}

pub fn build(rows: Rows, largest: f64, bits: usize, cells: Option<usize>, seed: u64) -> Result<Built> {
    let spheres = Spheres::fit(rows, bits, seed)?;
    let (cells, order) = Ivf::train(Metric::Euclidean, rows, largest, cells, seed)?;
    let hashed = Hashed { spheres, cells };
    let storage = Storage::packed(Metric::Hamming, hashed.codes(rows, "X")?.rows(), Some(&order), 255.0)?;
    Ok(Built { storage, order: Some(order), structure: Some(Box::new(hashed)) })
}

impl Hashed {
    pub fn load(file: &Reader, table: Table, width: usize) -> Result<Self> {
        let spheres = Spheres::load(file)?;
        let pivots = spheres.pivots.rows();
        intact((pivots.len, pivots.width) == (8 * table.width, width), "its spheres do not match its codes")?;
        Ok(Self { spheres, cells: Ivf::load(file, table, Metric::Euclidean, width)? })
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

    fn cost(&self, effort: usize) -> usize {
        self.cells.cost(effort)
    }

    fn insert(&mut self, contents: &mut Contents, added: Rows) -> Result<()> {
        self.cells.insert(contents, added)
    }

    fn compact(&mut self, contents: &mut Contents) -> Result<bool> {
        self.cells.regroup(contents).map(|()| true)
    }

    fn encode(&self, rows: Rows, name: &str) -> Result<Option<Matrix>> {
        self.codes(rows, name).map(Some)
    }

    fn routing_of(&self, positions: &[u32]) -> Result<Option<Matrix>> {
        self.cells.centres_of(positions).map(Some)
    }

    fn save<'a>(&'a self, file: &mut Writer<'a>) {
        self.spheres.save(file);
        self.cells.save(file);
    }
}
