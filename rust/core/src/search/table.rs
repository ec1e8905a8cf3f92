//! Rows that can be searched: as given, as byte tiles, or both.
//!
//! | Rows | Kept as |
//! |---|---|
//! | bytes and bits | tiles alone, from which they can be read back |
//! | floats that a [`ScalarQuantizer`] tells apart | the rows, and tiles of their codes for pruning |
//! | other floats | the rows, packed strip by strip while they are scanned |

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::pass::Pass;
use super::scalar_quantizer::Distortion;
use super::{Filter, Goal, ScalarQuantizer};
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::rows::MOST_ROWS;
use crate::scan::{Kernel, Lanes, ScanInput, Tiles};
use crate::simd::properties;
use crate::{Dtype, Matrix, Metric, Result, Rows};

/// Scoring a row precisely costs about as much as this many rows in the float tile.
const RESCORE_COST: usize = 14;
/// Queries with even codes save at least the time of one row in so many of the float tile.
const EVEN_CODES_GAIN: usize = 16;
const TRIAL_QUERIES: usize = 6;
/// With fewer rows than this, encoding the queries costs more than quantising saves.
const FEWEST_QUANTIZED: usize = 512;

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub metric: Metric,
    pub dtype: Dtype,
    pub width: usize,
    pub len: usize,
    /// No value has a greater magnitude.
    pub largest: f64,
    pub rows: Option<Rows<'a>>,
    pub tiles: Option<&'a Tiles>,
    pub quantizer: Option<&'a ScalarQuantizer>,
}

impl<'a> Table<'a> {
    pub fn of_rows(metric: Metric, rows: Rows<'a>, largest: f64) -> Self {
        let Rows { dtype, width, len, .. } = rows;
        Self { metric, dtype, width, len, largest, rows: Some(rows), tiles: None, quantizer: None }
    }

    pub(super) fn with_codes(self, quantized: &'a Option<(ScalarQuantizer, Tiles)>) -> Self {
        quantized.as_ref().map_or(self, |(quantizer, tiles)| Self {
            quantizer: Some(quantizer),
            tiles: Some(tiles),
            ..self
        })
    }

    /// The kernel that queries of the table's own type will usually meet.
    pub fn kernel(&self) -> Kernel {
        let unquantized = || Kernel::fitting(self.metric, self.dtype, self.width, self.largest);
        self.tiles.map_or_else(unquantized, |tiles| tiles.kernel)
    }

    pub(super) fn originals(&self) -> ScanInput<'a> {
        self.rows
            .map_or_else(|| ScanInput::Tiles(self.tiles.expect("a table has rows or tiles")), ScanInput::Rows)
    }

    pub fn gather(&self, positions: &[u32]) -> Result<Matrix> {
        match self.originals() {
            ScanInput::Rows(rows) => rows.gather(positions),
            ScanInput::Tiles(tiles) => tiles.unpack(positions.iter().map(|&position| position as usize)),
        }
    }

    /// A quantiser and the tiles of its codes, if a trial shows that they make searches for `k` rows faster.
    pub fn quantize(&self, k: usize, queries: Option<Rows>) -> Result<Option<(ScalarQuantizer, Tiles)>> {
        let Some(rows) = self.rows.filter(|rows| rows.len >= FEWEST_QUANTIZED.max(k.saturating_mul(4)))
        else {
            return Ok(None);
        };
        let Some(mut quantizer) = ScalarQuantizer::spanning(self.metric, rows, queries)? else {
            return Ok(None);
        };
        let distortion = Mutex::new(Distortion::default());
        let tiles = Tiles::build(quantizer.kernel(), rows.width, rows.len, |range, pack| {
            let (codes, part) = quantizer.encode(rows.slice(range))?;
            let mut distortion = distortion.lock().unwrap();
            *distortion = distortion.join(part);
            drop(distortion);
            pack(codes.rows())
        })?;
        quantizer.distortion = distortion.into_inner().unwrap();

        let numbers: Vec<u32> =
            (0..TRIAL_QUERIES).map(|n| ((2 * n + 1) * rows.len / (2 * TRIAL_QUERIES)) as u32).collect();
        let (trial_queries, all_queries) = (rows.gather(&numbers)?, Vec::from_iter(0..TRIAL_QUERIES as u32));
        let rescoring_cost = |quantizer: &ScalarQuantizer| {
            let quantized = Table { tiles: Some(&tiles), quantizer: Some(quantizer), ..*self };
            Pass::run(quantized, trial_queries.rows(), Goal::Nearest(k + 1), Filter::everything(), |pass| {
                pass.scan(0..rows.len, 0..0, &all_queries)?;
                pass.drain()?;
                Ok((pass.rescored() / TRIAL_QUERIES).saturating_sub(k) * RESCORE_COST)
            })
        };
        let cost = rescoring_cost(&quantizer)?;
        if cost < rows.len / EVEN_CODES_GAIN && self.metric.is_squared() && properties().splits_words {
            quantizer.evens_queries = true;
            quantizer.evens_queries = rescoring_cost(&quantizer)? < cost + rows.len / EVEN_CODES_GAIN;
        }
        Ok((cost < rows.len * 3 / 4).then_some((quantizer, tiles)))
    }
}

/// The owner of a [`Table`].
pub struct Storage {
    shape: Shape,
    rows: Option<Matrix>,
    tiles: Option<Tiles>,
}

#[derive(Serialize, Deserialize)]
struct Shape {
    metric: Metric,
    dtype: Dtype,
    width: usize,
    len: usize,
    largest: f64,
    #[serde(rename = "grid")]
    quantizer: Option<ScalarQuantizer>,
}

impl Storage {
    /// Keeps the rows as they are, for searches that jump between them.
    pub fn unpacked(metric: Metric, rows: Matrix, largest: f64) -> Self {
        let Rows { dtype, width, len, .. } = rows.rows();
        Self {
            shape: Shape { metric, dtype, width, len, largest, quantizer: None },
            rows: Some(rows),
            tiles: None,
        }
    }

    /// Keeps checked rows, or those in `order`, in the form that scans fastest.
    pub fn packed(metric: Metric, rows: Rows, order: Option<&[u32]>, largest: f64) -> Result<Self> {
        Self::packed_for(metric, rows, order, largest, None)
    }

    /// [`Self::packed`], where the queries will be like the given ones rather than like the rows.
    pub fn packed_for(
        metric: Metric,
        rows: Rows,
        order: Option<&[u32]>,
        largest: f64,
        queries: Option<Rows>,
    ) -> Result<Self> {
        let (kernel, len) =
            (Kernel::fitting(metric, rows.dtype, rows.width, largest), order.map_or(rows.len, <[_]>::len));
        if kernel.lanes == Lanes::U8 {
            let tiles = Tiles::build(kernel, rows.width, len, |range, pack| match order {
                Some(order) => pack(rows.gather(&order[range])?.rows()),
                None => pack(rows.slice(range)),
            })?;
            let shape = Shape { metric, dtype: rows.dtype, width: rows.width, len, largest, quantizer: None };
            return Ok(Self { shape, rows: None, tiles: Some(tiles) });
        }
        let copy = order.map_or_else(|| rows.converted(rows.dtype), |order| rows.gather(order))?;
        let mut storage = Self::unpacked(metric, copy, largest);
        (storage.shape.quantizer, storage.tiles) = storage.table().quantize(10, queries)?.unzip();
        Ok(storage)
    }

    #[inline]
    pub fn table(&self) -> Table<'_> {
        let Shape { metric, dtype, width, len, largest, ref quantizer } = self.shape;
        let rows = self.rows.as_ref().map(|rows| rows.rows().slice(0..len));
        Table {
            metric,
            dtype,
            width,
            len,
            largest,
            rows,
            tiles: self.tiles.as_ref(),
            quantizer: quantizer.as_ref(),
        }
    }

    /// Appends checked rows that the storage's type holds exactly. If that fails, nothing has changed.
    pub fn append(&mut self, rows: Rows, largest: f64) -> Result<()> {
        let Self { shape, rows: originals, tiles } = self;
        let encoded = shape.quantizer.as_ref().map(|quantizer| quantizer.encode(rows)).transpose()?;
        let rows = rows.cast(shape.dtype)?;
        if let Some(originals) = originals {
            originals.put(shape.len, rows.rows())?;
        }
        if let Some(tiles) = tiles {
            tiles.put(shape.len, encoded.as_ref().map_or(rows.rows(), |(codes, _)| codes.rows()))?;
        }
        if let (Some(quantizer), Some((_, distortion))) = (&mut shape.quantizer, encoded) {
            quantizer.distortion = quantizer.distortion.join(distortion);
            if quantizer.is_useless() {
                (shape.quantizer, *tiles) = (None, None);
            }
        }
        (shape.len, shape.largest) = (shape.len + rows.rows().len, shape.largest.max(largest));
        Ok(())
    }

    /// Saves the storage as arrays whose names start with `name`.
    pub fn save<'a>(&'a self, file: &mut Writer<'a>, name: &str) {
        file.meta(name, &self.shape);
        if let Some(rows) = self.table().rows {
            rows.save(file, &format!("{name}.rows"));
        }
        if let Some(tiles) = &self.tiles {
            file.array(&format!("{name}.tiles"), &tiles.bytes()[tiles.span(0..tiles.len)]);
        }
    }

    pub fn load(file: &Reader, name: &str) -> Result<Self> {
        let storage = Self::load_unverified(file, name)?;
        storage.verify(file, &format!("{name}.tiles"), 0..storage.shape.len)?;
        Ok(storage)
    }

    /// For a caller that passes each range of rows to [`Self::verify`] before it relies on them.
    pub fn load_unverified(file: &Reader, name: &str) -> Result<Self> {
        let shape: Shape = file.meta(name)?;
        let Shape { metric, dtype, width, len, largest, ref quantizer } = shape;
        intact((1..=MOST_ROWS).contains(&width) && len <= MOST_ROWS, "its shape is impossible")?;
        intact(dtype == Dtype::U8 || !metric.counts_bits(), "it counts the bits of floats")?;
        intact(
            quantizer.as_ref().is_none_or(|quantizer| quantizer.suits(metric, width)),
            "its quantiser does not match its rows",
        )?;
        let (rows_name, tiles_name) = (format!("{name}.rows"), format!("{name}.tiles"));
        let kernel = quantizer
            .as_ref()
            .map_or(Kernel::fitting(metric, dtype, width, largest), ScalarQuantizer::kernel);
        let has_tiles = quantizer.is_some() || (kernel.lanes == Lanes::U8 && file.has(&tiles_name));
        let tiles =
            has_tiles.then(|| Tiles::from_bytes(kernel, width, len, file.unverified_array(&tiles_name)?));
        let rows = (!has_tiles || quantizer.is_some()).then(|| Matrix::load(file, &rows_name)).transpose()?;
        let matches = |rows: Rows| (rows.dtype, rows.width, rows.len) == (dtype, width, len);
        intact(rows.as_ref().is_none_or(|rows| matches(rows.rows())), "its rows do not match their shape")?;
        Ok(Self { shape, rows, tiles: tiles.transpose()? })
    }

    pub fn verify(&self, file: &Reader, tiles_name: &str, rows: std::ops::Range<usize>) -> Result<()> {
        self.tiles.as_ref().map_or(Ok(()), |tiles| file.bytes(tiles_name, tiles.span(rows)).map(drop))
    }
}
