//! The parameters that an index is built from, and built again from as it grows.

use serde::{Deserialize, Serialize};

use super::sash::SashParameters;
use super::{Build, Built, hashed, ivf, sash};
use crate::buffer::require_memory;
use crate::rows::MOST_ROWS;
use crate::search::Storage;
use crate::{Dtype, Metric, Result, Rows, require, spheres};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum IndexKind {
    Exact,
    Ivf { cells: Option<usize> },
    Sash(SashParameters),
    Hashed { bits: usize, cells: Option<usize> },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Parameters {
    #[serde(flatten)]
    pub kind: IndexKind,
    /// How the given rows are compared. A hashed index stores codes instead, and compares those.
    pub metric: Metric,
    /// The recall at 10 to tune the default effort for, if any.
    pub recall: Option<f64>,
    pub seed: u64,
}

impl Parameters {
    pub fn from_json(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(|error| crate::Error::Invalid(error.to_string()))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("parameters are plain data")
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(recall) = self.recall {
            require!(0.0 < recall && recall <= 1.0, "recall must be above 0 and at most 1, not {recall}");
        }
        match self.kind {
            IndexKind::Ivf { cells: Some(0) } | IndexKind::Hashed { cells: Some(0), .. } => {
                Err(crate::Error::Invalid("cells must be at least 1".into()))
            }
            IndexKind::Hashed { bits, .. } => spheres::check_bits(bits),
            IndexKind::Sash(parameters) => parameters.check(),
            IndexKind::Exact | IndexKind::Ivf { .. } => Ok(()),
        }
    }

    pub(super) fn check_len(&self, rows: usize) -> Result<()> {
        let most = if matches!(self.kind, IndexKind::Sash(_)) { sash::MOST_NODES } else { MOST_ROWS };
        require!(rows <= most, "this kind of index holds at most {most} rows, not {rows}");
        Ok(())
    }

    /// Refuses a build that the process lacks the memory for.
    pub(super) fn check_memory(&self, rows: Rows) -> Result<()> {
        // The rows are kept with their codes. Each also has an id, a place, a cell or links, and their drafts.
        let kept = rows.row_bytes() * 3 / 2;
        let besides = match self.kind {
            IndexKind::Exact => 16,
            IndexKind::Ivf { .. } | IndexKind::Hashed { .. } => 96,
            IndexKind::Sash(_) => 320,
        };
        require_memory(rows.len.saturating_mul(kept + besides))
    }

    /// Whether these are floats that hold only bytes, as pixels and OpenCV's SIFT do.
    pub(super) fn stores_as_bytes(&self, rows: Rows) -> bool {
        matches!(rows.dtype, Dtype::F16 | Dtype::F32)
            && !matches!(self.kind, IndexKind::Hashed { .. })
            && rows.len > 0
            && rows.fits(Dtype::U8)
    }

    pub(super) fn build(&self, rows: Rows, largest: f64, build: Build) -> Result<Built> {
        match self.kind {
            IndexKind::Ivf { cells } if rows.len > 0 => {
                ivf::build(self.metric, rows, largest, cells, self.seed)
            }
            IndexKind::Sash(parameters) if rows.len > 0 => {
                sash::build(self.metric, rows, largest, parameters, self.seed)
            }
            IndexKind::Hashed { bits, cells } => hashed::build(rows, largest, bits, cells, self.seed, build),
            IndexKind::Exact | IndexKind::Ivf { .. } | IndexKind::Sash(_) => {
                Storage::packed(self.metric, rows, None, largest).map(Built::without_structure)
            }
        }
    }
}
