//! Saves and loads an index of any kind. Loading verifies everything that a search will rely on.

use super::{Contents, Index, Kind, Labels, Recipe, Structure, hashed, ivf, sash};
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::search::Storage;
use crate::{Matrix, Metric, Result};

pub const KIND: &str = "vector index";

impl Index {
    pub fn writer(&self) -> Writer<'_> {
        let mut file = Writer::new(KIND);
        file.meta("recipe", &self.recipe);
        file.meta("width", &self.width);
        file.meta("tuning", &self.tuning);
        self.contents.storage.save(&mut file, "store");
        self.contents.labels.save(&mut file);
        self.originals.iter().for_each(|originals| originals.rows().save(&mut file, "originals"));
        self.structure.iter().for_each(|structure| structure.save(&mut file));
        file
    }

    pub fn load(file: &Reader) -> Result<Self> {
        let (recipe, width): (Recipe, usize) = (file.meta("recipe")?, file.meta("width")?);
        let (storage, tuning) = (Storage::load(file, "store")?, file.meta::<super::Tuning>("tuning")?);
        let table = storage.table();
        let stored_as = match recipe.kind {
            Kind::Hashed { bits, .. } => (Metric::Hamming, bits / 8),
            _ => (recipe.metric, width),
        };
        let plausible = recipe.check().is_ok()
            && width > 0
            && stored_as == (table.metric, table.width)
            && tuning.built_at.max(tuning.measured_at) <= crate::rows::MOST_ROWS
            && tuning.effort != Some(0)
            && (tuning.built_at > 0 || table.len == 0);
        intact(plausible, "its settings do not match its rows")?;
        let structure: Option<Box<dyn Structure>> = match recipe.kind {
            _ if tuning.built_at == 0 => None,
            Kind::Exact => None,
            Kind::Ivf { .. } => Some(Box::new(ivf::Ivf::load(file, table, recipe.metric, width)?)),
            Kind::Sash(settings) => Some(sash::load(file, table, settings)?),
            Kind::Hashed { .. } => Some(Box::new(hashed::Hashed::load(file, table, width)?)),
        };
        let labels = Labels::load(file, table.len)?;
        let originals = file.has("originals").then(|| Matrix::load(file, "originals")).transpose()?;
        let covers = |rows: &Matrix| rows.rows().width == width && rows.rows().len >= table.len;
        intact(originals.as_ref().is_none_or(covers), "its rows do not match its codes")?;
        Ok(Self { recipe, width, contents: Contents { storage, labels }, structure, tuning, originals })
    }
}
