//! What each kind of index supplies: a structure that leads a query to a few of the rows.

use super::id_map::IdMap;
use crate::file::Writer;
use crate::search::{Filter, Hits, Storage, Table};
use crate::{Matrix, Result, Rows};

/// Queries as they are compared with the stored rows, and as they are routed. Only encoding tells them apart.
#[derive(Clone, Copy)]
pub struct Queries<'a> {
    pub rows: Rows<'a>,
    pub routing: Rows<'a>,
}

pub trait Structure: Send + Sync {
    /// How many leading positions it leads to. Later rows are scanned by every search.
    fn covered(&self) -> usize;

    /// Up to `k` hits for each query. Fewer mean that it needs more effort, or a scan.
    fn search(&self, table: Table, queries: Queries, k: usize, effort: usize, filter: Filter)
    -> Result<Hits>;

    /// The effort to start measuring from, or to use where nothing is measured.
    fn usual_effort(&self) -> usize;

    /// The effort below which a search for `k` hits does no less.
    fn least_effort(&self, _k: usize) -> usize {
        1
    }

    /// The effort for `k` hits among a `share` of the rows that matches `effort` for ten among all.
    fn scaled_effort(&self, effort: usize, k: usize, share: f64) -> usize;

    /// The number of rows that an exact scan would get through in the time of one search.
    fn cost(&self, table: Table, effort: usize) -> usize;

    /// [`Self::cost`] beside a scan of packed rows, which gains more from a batch than some structures do.
    fn cost_in_batch(&self, table: Table, effort: usize, _queries: usize) -> usize {
        self.cost(table, effort)
    }

    /// Whether it can lead to rows like these without being built again.
    fn takes(&self, _added: Rows) -> bool {
        true
    }

    /// Sees the rows that will be numbered from `first` on, while a failure still changes nothing.
    fn before_append(&mut self, _first: usize, _added: Rows) -> Result<()> {
        Ok(())
    }

    /// Takes in the rows last appended to `contents`, which the user gave as `added`.
    fn insert(&mut self, contents: &mut Contents, added: Rows) -> Result<()>;

    /// Whether so many rows have been added that building again is the way to take them in.
    fn is_outgrown(&self, _stored: usize) -> bool {
        false
    }

    /// Whether to build again for new rows, given whether they outgrow the index and fit its type.
    fn needs_rebuild(&self, is_outgrown: bool, rows_fit: bool) -> bool {
        is_outgrown || !rows_fit
    }

    /// The rows to build again from, by number, if not the stored ones.
    fn originals(&self) -> Option<Rows<'_>> {
        None
    }

    /// Drops the removed rows without building again, and returns whether it has. Unless they `are_few`, it
    /// does so only if it cannot be built again.
    fn compact(&mut self, _contents: &mut Contents, _are_few: bool) -> Result<bool> {
        Ok(false)
    }

    /// The rows as they are stored, if that is not as they are given.
    fn encode(&self, _rows: Rows, _name: &str) -> Result<Option<Matrix>> {
        Ok(None)
    }

    /// What routes stored rows when they are the queries, if not they themselves.
    fn routing_of(&self, _positions: &[u32]) -> Result<Option<Matrix>> {
        Ok(None)
    }

    fn save<'a>(&'a self, file: &mut Writer<'a>);
}

pub struct Contents {
    pub storage: Storage,
    pub id_map: IdMap,
}

/// Whether an index is built from rows that it has just been given, or again from rows that it held.
#[derive(Clone, Copy)]
pub enum Build {
    First,
    Repeated,
}

/// A new structure, its rows, and for each position the number of the row that lies there.
pub struct Built {
    pub storage: Storage,
    pub order: Option<Vec<u32>>,
    pub structure: Option<Box<dyn Structure>>,
}

impl Built {
    pub fn without_structure(storage: Storage) -> Self {
        Self { storage, order: None, structure: None }
    }
}
