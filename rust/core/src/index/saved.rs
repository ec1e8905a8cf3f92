//! Saves and loads an index of any kind. Loading verifies everything that a search will rely on.

use super::{Contents, IdMap, Index, IndexKind, Parameters, Structure, hashed, ivf, sash};
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::search::Storage;
use crate::{Matrix, Result};

pub const FILE_KIND: &str = "vector index";
const PARAMETERS_KEY: &str = "recipe";
const WIDENED_KEY: &str = "widened";
const QUERIES_KEY: &str = "trial queries";

impl Index {
    pub fn writer(&self) -> Writer<'_> {
        let mut file = Writer::new(FILE_KIND);
        file.meta(PARAMETERS_KEY, &self.parameters);
        file.meta("width", &self.width);
        file.meta(WIDENED_KEY, &self.widened);
        file.meta("tuning", &self.tuning);
        self.contents.storage.save(&mut file, "store");
        self.contents.id_map.save(&mut file);
        self.trial_queries.iter().for_each(|queries| queries.rows().save(&mut file, QUERIES_KEY));
        self.structure.iter().for_each(|structure| structure.save(&mut file));
        file
    }

    pub fn load(file: &Reader) -> Result<Self> {
        let (parameters, width): (Parameters, usize) = (file.meta(PARAMETERS_KEY)?, file.meta("width")?);
        let (storage, tuning) = (Storage::load(file, "store")?, file.meta::<super::Tuning>("tuning")?);
        let table = storage.table();
        let stored_as = match parameters.kind {
            IndexKind::Hashed { bits, .. } => hashed::stored_as(bits),
            IndexKind::Exact | IndexKind::Ivf { .. } | IndexKind::Sash(_) => (parameters.metric, width),
        };
        let plausible = parameters.check().is_ok()
            && width > 0
            && stored_as == (table.metric, table.width)
            && tuning.built_at.max(tuning.measured_at).max(tuning.checked_at) <= crate::rows::MOST_ROWS
            && tuning.effort != Some(0)
            && (tuning.built_at > 0 || table.len == 0);
        intact(plausible, "its settings do not match its rows")?;
        let structure: Option<Box<dyn Structure>> = match parameters.kind {
            _ if tuning.built_at == 0 => None,
            IndexKind::Exact => None,
            IndexKind::Ivf { .. } => Some(ivf::load(file, table)?),
            IndexKind::Sash(parameters) => Some(sash::load(file, table, parameters)?),
            IndexKind::Hashed { .. } => Some(Box::new(hashed::Hashed::load(file, table, width)?)),
        };
        let id_map = IdMap::load(file, table.len)?;
        let trial_queries = file.has(QUERIES_KEY).then(|| Matrix::load(file, QUERIES_KEY)).transpose()?;
        Ok(Self {
            parameters,
            width,
            widened: file.meta(WIDENED_KEY)?,
            contents: Contents { storage, id_map },
            structure,
            tuning,
            trial_queries,
        })
    }
}
