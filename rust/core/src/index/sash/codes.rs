//! Rows as bytes for the graph to walk on, so that a walk waits for a fraction of the memory.

use super::space::Space;
use crate::buffer::LINE;
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::projection::{Budget, Projection};
use crate::scan::Lanes;
use crate::search::{ScalarQuantizer, Table};
use crate::{Dtype, Matrix, Result, Rows};

const QUANTIZER_KEY: &str = "grid";
const CODES_KEY: &str = "codes";
/// A walk waits for each of its few hundred codes, and takes as long as a scan of this many.
const WALK_COST: usize = 4000;
/// A row's links and its number.
const ROW_OVERHEAD: usize = 136;

pub struct Codes {
    pub encoder: Encoder,
    pub rows: Matrix,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each index")]
pub enum Encoder {
    /// For float rows that rounding tells apart.
    Quantizer(ScalarQuantizer),
    /// For wide rows of any type.
    Projection(Projection),
}

impl Codes {
    pub fn fit(given: Table, seed: u64) -> Result<Option<Self>> {
        // Codes of more than two thirds of the width would save less than their shortlist costs.
        let widest = Budget::spare_bytes(given).saturating_sub(ROW_OVERHEAD).min(given.width * 2 / 3);
        if let Some((projection, rows)) =
            Projection::fit(given, Budget { widest, scanned: WALK_COST, granule: LINE }, seed)?
        {
            return Ok(Some(Self { encoder: Encoder::Projection(projection), rows }));
        }
        let quantizes = given.kernel().lanes != Lanes::U8 && !given.metric.is_product();
        let Some((quantizer, _)) = (if quantizes { given.quantize(10, None)? } else { None }) else {
            return Ok(None);
        };
        let (rows, _) = quantizer.encode(Space::of(given).rows)?;
        Ok(Some(Self { encoder: Encoder::Quantizer(quantizer), rows }))
    }

    /// What a walk measures: the codes if there are any, or else the rows.
    pub fn space<'a>(codes: Option<&'a Self>, table: Table<'a>) -> Space<'a> {
        let Some(Self { encoder, rows }) = codes else { return Space::of(table) };
        let kernel = match encoder {
            Encoder::Quantizer(quantizer) => quantizer.kernel(),
            Encoder::Projection(_) => Projection::kernel(),
        };
        Space { kernel, rows: rows.rows() }
    }

    /// Writes the codes of `rows` from position `first` on.
    pub fn put(&mut self, first: usize, rows: Rows) -> Result<()> {
        match &mut self.encoder {
            Encoder::Projection(projection) => self.rows.put(first, projection.encode(rows)?.rows()),
            Encoder::Quantizer(quantizer) => {
                let (codes, distortion) = quantizer.encode(rows)?;
                quantizer.distortion = quantizer.distortion.join(distortion);
                self.rows.put(first, codes.rows())
            }
        }
    }

    pub fn quantizer(&self) -> Option<&ScalarQuantizer> {
        if let Encoder::Quantizer(quantizer) = &self.encoder { Some(quantizer) } else { None }
    }

    pub fn projection(&self) -> Option<&Projection> {
        if let Encoder::Projection(projection) = &self.encoder { Some(projection) } else { None }
    }

    pub fn save<'a>(codes: Option<&'a Self>, file: &mut Writer<'a>) {
        file.meta(QUANTIZER_KEY, &codes.and_then(Self::quantizer));
        codes.and_then(Self::projection).inspect(|projection| projection.save(file));
        codes.inspect(|codes| codes.rows.rows().save(file, CODES_KEY));
    }

    pub fn load(file: &Reader, table: Table) -> Result<Option<Self>> {
        let quantizer: Option<ScalarQuantizer> = file.meta(QUANTIZER_KEY)?;
        let (encoder, width) = match (Projection::load(file, table)?, quantizer) {
            (Some(projection), _) => {
                let width = projection.width();
                (Encoder::Projection(projection), width)
            }
            (None, Some(quantizer)) => {
                intact(quantizer.suits(table.metric, table.width), "its quantiser does not match its rows")?;
                (Encoder::Quantizer(quantizer), table.width)
            }
            (None, None) => return Ok(None),
        };
        let rows = Matrix::load(file, CODES_KEY)?;
        intact(
            (rows.rows().dtype, rows.rows().width) == (Dtype::U8, width),
            "its codes do not match its rows",
        )?;
        Ok(Some(Self { encoder, rows }))
    }
}
