//! The index that users hold. Ids, removal, growth, recall and files are handled here, once, and each kind
//! of index adds only a [`Structure`] that leads a query to a few of the rows.

mod calibrate;
mod exact;
mod filtered;
mod hashed;
mod id_map;
mod ivf;
mod parameters;
mod query;
mod representatives;
mod sash;
mod saved;
mod structure;

pub use id_map::IdSet;
pub use parameters::{IndexKind, Parameters};
pub use query::{Request, Selection};
pub use sash::{Pattern, SashParameters};
pub use saved::FILE_KIND;
use serde::{Deserialize, Serialize};

use crate::search::{ScalarQuantizer, Table};
use crate::{Dtype, Matrix, Result, Rows, random};
use id_map::IdMap;
use structure::{Build, Built, Contents, Queries, Structure};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tuning {
    /// The default effort, or none where scanning every row is as fast.
    effort: Option<usize>,
    measured_recall: Option<f64>,
    /// The rows stored when the structure was built, and when its recall was measured.
    built_at: usize,
    measured_at: usize,
    /// The rows stored when the latest were last tried as queries by themselves.
    #[serde(default)]
    checked_at: usize,
}

pub struct Index {
    parameters: Parameters,
    /// The width of the rows as they are given.
    width: usize,
    /// Their type, if they are stored as the bytes that they all equal.
    widened: Option<Dtype>,
    contents: Contents,
    structure: Option<Box<dyn Structure>>,
    tuning: Tuning,
    /// Some of the user's own queries, if the recall is measured on those rather than on stored rows.
    trial_queries: Option<Matrix>,
}

/// With a greater share of its rows gone since it was built, a structure no longer suits the others.
const MOST_REPAIRED: f64 = 0.125;

impl Index {
    /// The recall is measured on `queries`, if there are any.
    pub fn new(
        parameters: Parameters,
        rows: Rows,
        ids: Option<&[i64]>,
        queries: Option<Rows>,
    ) -> Result<Self> {
        parameters.check()?;
        parameters.check_len(rows.len)?;
        parameters.check_memory(rows)?;
        let largest = rows.check(parameters.metric, "X")?;
        if let Some(queries) = queries {
            calibrate::check_queries(parameters, rows, queries)?;
        }
        let mut id_map = IdMap::default();
        let ids = id_map.admit(rows.len, ids, false)?;
        id_map.append(&ids)?;
        Self::build(parameters, rows, largest, id_map, Build::First, queries)
    }

    /// `id_map` is that of `rows`, which are in their order of arrival.
    fn build(
        parameters: Parameters,
        rows: Rows,
        largest: f64,
        mut id_map: IdMap,
        build: Build,
        queries: Option<Rows>,
    ) -> Result<Self> {
        let widened = Some(rows.dtype).filter(|_| parameters.stores_as_bytes(rows));
        let stored = rows.cast(if widened.is_some() { Dtype::U8 } else { rows.dtype })?;
        let Built { storage, order, structure } = parameters.build(stored.rows(), largest, build)?;
        drop(stored);
        if let Some(order) = order {
            id_map.place(&order)?;
        }
        let tuning = Tuning { built_at: rows.len, checked_at: rows.len, ..Tuning::default() };
        let sample =
            |queries: Rows| queries.gather(&random::sample(queries.len, calibrate::QUERIES, parameters.seed));
        let (contents, trial_queries) = (Contents { storage, id_map }, queries.map(sample).transpose()?);
        let mut index =
            Self { parameters, width: rows.width, widened, contents, structure, tuning, trial_queries };
        index.tuning = index.calibrate()?;
        Ok(index)
    }

    /// Adds rows and returns their ids. If that fails or is interrupted, the index holds what it held.
    ///
    /// With `replace`, rows that have those ids already are removed.
    pub fn add(&mut self, rows: Rows, ids: Option<&[i64]>, replace: bool) -> Result<Vec<i64>> {
        rows.require_width("X", "the index", (self.len(), self.width))?;
        self.parameters.check_len(self.table().len + rows.len)?;
        let largest = rows.check(self.parameters.metric, "X")?;
        let ids = self.contents.id_map.admit(rows.len, ids, replace)?;
        let replaced =
            ids.iter().filter(|_| replace).filter_map(|&id| self.contents.id_map.find(id)).collect();
        // The old rows go last, since nothing could bring them back if adding failed.
        self.append(rows, largest, &ids)?;
        self.contents.id_map.remove_replaced(replaced);
        Ok(ids)
    }

    fn append(&mut self, rows: Rows, largest: f64, ids: &[i64]) -> Result<()> {
        let Table { len: before, dtype, quantizer, .. } = self.table();
        let (after, built_at) = (before + rows.len, self.tuning.built_at);
        if rows.len == 0 {
            return Ok(());
        }
        let outgrown = after >= 2 * built_at
            || (quantizer.is_some_and(ScalarQuantizer::is_outgrown) && after >= built_at + built_at / 8)
            || self.structure.as_ref().is_some_and(|structure| structure.is_outgrown(after));
        let fits = rows.fits(dtype) && self.structure.as_ref().is_none_or(|structure| structure.takes(rows));
        let rebuilds = self
            .structure
            .as_ref()
            .map_or(outgrown || !fits, |structure| structure.needs_rebuild(outgrown, fits));
        if built_at == 0 || rebuilds {
            let mut index = self.rebuilt(Some((rows, largest, ids)))?;
            index.tuning =
                index.checked_on_latest(index.tuning, after.saturating_sub(self.tuning.checked_at))?;
            *self = index;
            return Ok(());
        }

        let codes = self.encode(rows, "X")?;
        self.contents.id_map.make_room(ids)?;
        self.structure.as_mut().map_or(Ok(()), |structure| structure.before_append(before, rows))?;
        self.contents.storage.append(codes.as_ref().map_or(rows, Matrix::rows), largest)?;
        self.contents.id_map.append(ids)?;
        let structure = self.structure.as_mut();
        let inserted = structure.map_or(Ok(()), |structure| structure.insert(&mut self.contents, rows));
        match inserted.and_then(|()| self.tuning_after_growth()) {
            Ok(tuning) => self.tuning = tuning,
            Err(error) => return self.contents.id_map.withdraw(ids).and(Err(error)),
        }
        Ok(())
    }

    /// Removes all of `ids`, or none if one is unknown. Their space is freed once half the rows are gone.
    pub fn remove(&mut self, ids: &[i64]) -> Result<()> {
        self.contents.id_map.remove(self.contents.id_map.positions_of(ids)?);
        if 2 * self.len() < self.table().len { self.drop_removed() } else { Ok(()) }
    }

    pub fn holds_removed(&self) -> bool {
        self.len() < self.table().len
    }

    /// Frees the removed rows, so that they are in no file either.
    pub fn drop_removed(&mut self) -> Result<()> {
        let most = self.tuning.built_at.max(self.table().len);
        let are_few = (most - self.len()) as f64 <= MOST_REPAIRED * most as f64;
        let (removed, unchecked) =
            (self.sample_of_removed()?, self.table().len.saturating_sub(self.tuning.checked_at));
        let structure = self.structure.as_mut();
        if !structure.map_or(Ok(false), |structure| structure.compact(&mut self.contents, are_few))? {
            *self = self.rebuilt(None)?;
        } else if !are_few {
            self.tuning = self.calibrate()?;
        }
        self.tuning.checked_at = self.len().saturating_sub(unchecked);
        self.tuning = self.checked_on_removed(removed.rows())?;
        Ok(())
    }

    fn rebuilt(&self, added: Option<(Rows, f64, &[i64])>) -> Result<Self> {
        let (table, positions) = (self.table(), self.contents.id_map.live_positions());
        let mut id_map = self.contents.id_map.of_positions(&positions)?;
        let numbers =
            || positions.iter().map(|&at| self.contents.id_map.filter().number(at)).collect::<Vec<_>>();
        let (kept, largest) = match self.structure.as_ref().and_then(|structure| structure.originals()) {
            Some(originals) => (originals.gather(&numbers())?, originals.largest()),
            None => (self.as_given(table.gather(&positions)?)?, table.largest),
        };
        let queries = self.trial_queries.as_ref().map(Matrix::rows);
        let build = |rows: Rows, largest, id_map, build| {
            self.parameters.check_memory(rows)?;
            Self::build(self.parameters, rows, largest, id_map, build, queries)
        };
        let Some((rows, largest_added, ids)) = added else {
            return build(kept.rows(), largest, id_map, Build::Repeated);
        };
        id_map.append(ids)?;
        if positions.is_empty() {
            return build(rows, largest_added, id_map, Build::First);
        }
        let dtype =
            if rows.fits(kept.rows().dtype) { kept.rows().dtype } else { rows.dtype.join(kept.rows().dtype) };
        let mut all = Matrix::zeroed(dtype, positions.len() + rows.len, self.width)?;
        all.put(0, kept.rows())?;
        all.put(positions.len(), rows)?;
        drop(kept);
        build(all.rows(), largest.max(largest_added), id_map, Build::Repeated)
    }

    fn as_given(&self, stored: Matrix) -> Result<Matrix> {
        match self.widened {
            Some(dtype) => stored.rows().converted(dtype),
            None => Ok(stored),
        }
    }

    fn encode(&self, rows: Rows, name: &str) -> Result<Option<Matrix>> {
        self.structure.as_ref().map_or(Ok(None), |structure| structure.encode(rows, name))
    }

    pub fn table(&self) -> Table<'_> {
        self.contents.storage.table()
    }

    pub fn len(&self) -> usize {
        self.contents.id_map.live_count()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn parameters(&self) -> Parameters {
        self.parameters
    }

    /// The effort of a search for ten rows that names none, unless that scans every row.
    pub fn effort(&self) -> Option<usize> {
        self.tuning.effort
    }

    pub fn measured_recall(&self) -> Option<f64> {
        self.tuning.measured_recall
    }

    /// The ids, in the order in which their rows arrived.
    pub fn ids(&self) -> Vec<i64> {
        let id_map = &self.contents.id_map;
        id_map.live_positions().into_iter().map(|position| id_map.filter().id(position)).collect()
    }

    pub fn contains(&self, id: i64) -> bool {
        self.contents.id_map.find(id).is_some()
    }

    /// The rows with these ids, or their codes where only those are kept.
    pub fn get(&self, ids: &[i64]) -> Result<Matrix> {
        self.as_given(self.table().gather(&self.contents.id_map.positions_of(ids)?)?)
    }

    /// [`Self::get`] for all of [`Self::ids`].
    pub fn rows(&self) -> Result<Matrix> {
        self.as_given(self.table().gather(&self.contents.id_map.live_positions())?)
    }
}
