//! Short codes for wide rows: their leading principal components, as bytes.
//!
//! Rows are rounded to bytes and multiplied by axes that are bytes too, so that projecting runs on the byte
//! tile. Distances between codes pick a shortlist, which is then re-ranked by the rows themselves.

mod fit;
mod pca;
mod rerank;

pub use fit::Budget;
use serde::{Deserialize, Serialize};

use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::scan::{Collector, Kernel, Lanes, ScanInput, Scanner, Strip};
use crate::search::{ScalarQuantizer, Storage, Table};
use crate::simd::vectorized;
use crate::{Dtype, Element, Matrix, Metric, Result, Rows, parallel};

const SETTINGS_KEY: &str = "projection";
const AXES_KEY: &str = "axes";
const MIDDLE: u8 = 128;
const ROWS_PER_TASK: usize = 240;
/// Rows whose lengths differ by less are ranked by their products as by their angles, but for near ties.
const LENGTH_TOLERANCE: f64 = 0.005;

pub struct Projection {
    /// Each weight is stored [`MIDDLE`] higher.
    axes: Storage,
    settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    quantizer: ScalarQuantizer,
    /// The mean row, as bytes.
    centre: Vec<u8>,
    /// A component is `scale * key + offset`, from the key of the product with its axis.
    scales: Vec<f32>,
    offsets: Vec<f32>,
    /// A step of the codes, in steps of the quantiser.
    step: f32,
    /// A row that loses more of its squared distance from the centre is unlike those of the training.
    most_lost: f32,
    /// How many rows beyond ten a shortlist needs, to hold nearly all of the ten nearest.
    spares: usize,
    /// Under an inner product, the length that all rows have.
    length: Option<f64>,
}

/// The codes of some queries, and whether each stands for its query.
pub struct Projected {
    pub codes: Matrix,
    is_faithful: Vec<bool>,
}

impl Projection {
    pub const METRIC: Metric = Metric::Sqeuclidean;

    pub fn kernel() -> Kernel {
        Kernel::new(Self::METRIC, Lanes::U8)
    }

    pub fn width(&self) -> usize {
        self.settings.scales.len()
    }

    /// How many rows to re-rank for `k` hits, in a search that is this many times as thorough as usual.
    pub fn shortlist_len(&self, k: usize, thoroughness: f64) -> usize {
        let spares = self.settings.spares as f64 * (k as f64 / 10.0).powf(0.75) * thoroughness.sqrt();
        k.saturating_add(spares.ceil() as usize)
    }

    /// Whether codes can rank these rows among the others.
    pub fn takes(&self, rows: Rows) -> bool {
        self.settings.length.is_none_or(|length| all_have_length(rows, length))
    }

    pub fn encode(&self, rows: Rows) -> Result<Matrix> {
        self.in_tasks(rows, |rows| self.encode_queries(rows).map(|projected| projected.codes))
    }

    pub fn encode_queries(&self, queries: Rows) -> Result<Projected> {
        let (bytes, errors) = self.settings.quantizer.encode_each(queries)?;
        let codes = self.project(bytes.rows())?;
        let losses = self.losses(bytes.rows(), codes.rows());
        let is_faithful =
            losses.zip(errors).map(|(lost, error)| lost + (error * error) as f32 <= self.settings.most_lost);
        Ok(Projected { is_faithful: is_faithful.collect(), codes })
    }

    fn in_tasks(&self, rows: Rows, encode: impl Fn(Rows) -> Result<Matrix> + Sync) -> Result<Matrix> {
        let mut codes = Matrix::zeroed(Dtype::U8, rows.len, self.width())?;
        let targets = codes.values_mut::<u8>()?.chunks_mut(ROWS_PER_TASK * self.width());
        parallel::map(targets.zip(parallel::ranges(rows.len, ROWS_PER_TASK)), |(target, range)| {
            encode(rows.slice(range)).map(|codes| target.copy_from_slice(codes.rows().bytes()))
        })?;
        Ok(codes)
    }

    /// The codes of rows that the quantiser has rounded.
    fn project(&self, bytes: Rows) -> Result<Matrix> {
        let mut codes = Matrix::zeroed(Dtype::U8, bytes.len, self.width())?;
        let (targets, Settings { scales, offsets, .. }) = (codes.values_mut::<u8>()?, &self.settings);
        products(self.axes.table(), bytes, |row, first, keys| {
            let target = &mut targets[row * scales.len() + first..][..keys.len()];
            vectorized(
                #[inline(always)]
                || {
                    let factors = scales[first..].iter().zip(&offsets[first..]);
                    for ((byte, &key), (scale, offset)) in target.iter_mut().zip(keys).zip(factors) {
                        *byte = u8::nearest((key as f32 * scale + offset).into());
                    }
                },
            );
        })?;
        Ok(codes)
    }

    /// How much of each rounded row's squared distance from the centre its code lacks.
    fn losses(&self, bytes: Rows, codes: Rows) -> impl Iterator<Item = f32> {
        #[inline(always)]
        fn squares(row: &[u8], others: impl Iterator<Item = u8>) -> f32 {
            row.iter().zip(others).map(|(&a, b)| (i32::from(a) - i32::from(b)).pow(2)).sum::<i32>() as f32
        }
        let Settings { centre, step, .. } = &self.settings;
        (0..bytes.len).map(move |nth| {
            vectorized(
                #[inline(always)]
                || {
                    squares(bytes.row(nth).bytes(), centre.iter().copied())
                        - step * step * squares(codes.row(nth).bytes(), std::iter::repeat(MIDDLE))
                },
            )
        })
    }

    pub fn save<'a>(&'a self, file: &mut Writer<'a>) {
        file.meta(SETTINGS_KEY, &self.settings);
        self.axes.save(file, AXES_KEY);
    }

    /// The projection of `table`'s rows, if the file has one.
    pub fn load(file: &Reader, table: Table) -> Result<Option<Self>> {
        if !file.has(&format!("{AXES_KEY}.tiles")) {
            return Ok(None);
        }
        let projection = Self { axes: Storage::load(file, AXES_KEY)?, settings: file.meta(SETTINGS_KEY)? };
        let (axes, settings) = (projection.axes.table(), &projection.settings);
        let matched = (axes.metric, axes.dtype, axes.width) == (Metric::InnerProduct, Dtype::U8, table.width)
            && axes.rows.is_none()
            && (1..=table.width).contains(&axes.len)
            && (settings.scales.len(), settings.offsets.len()) == (axes.len, axes.len)
            && settings.centre.len() == table.width
            && settings.spares <= fit::POOL
            && settings.quantizer.suits(rounding_metric(table.metric), table.width)
            && table.rows.is_some();
        intact(matched, "its axes do not match its rows").map(|()| Some(projection))
    }
}

/// The metric that codes stand for. Among rows of one length, the largest product has the smallest angle.
fn rounding_metric(metric: Metric) -> Metric {
    if metric.is_product() { Metric::Cosine } else { metric }
}

fn lengths(rows: Rows) -> impl Iterator<Item = f64> {
    let (origin, mut square) = (vec![0u8; rows.width], [0.0]);
    let from_origin = crate::scan::Precise::new(Metric::Sqeuclidean, Rows::new(&origin, rows.width));
    (0..rows.len as u32).map(move |row| {
        from_origin.score(rows, &[row], &mut square);
        square[0].sqrt()
    })
}

fn all_have_length(rows: Rows, length: f64) -> bool {
    lengths(rows).all(|own| (own / length - 1.0).abs() <= LENGTH_TOLERANCE)
}

/// Hands `take` a row's number, the number of an axis, and the keys of its products from that axis on.
fn products(axes: Table, bytes: Rows, take: impl FnMut(usize, usize, &[i32])) -> Result<()> {
    struct Products<'a, F>(Rows<'a>, F);

    impl<F: FnMut(usize, usize, &[i32])> Collector for Products<'_, F> {
        fn take(&mut self, mut strip: Strip) -> Result<()> {
            let (first, end) = (strip.first, strip.columns.end);
            for (nth, &row) in strip.queries.iter().enumerate() {
                let (bytes, keys) = (self.0.row(row as usize).bytes(), &mut strip.keys(nth)[..end]);
                vectorized(
                    #[inline(always)]
                    || {
                        let lift =
                            2 * i32::from(MIDDLE) * bytes.iter().map(|&byte| i32::from(byte)).sum::<i32>();
                        keys.iter_mut().for_each(|key| *key = key.wrapping_add(lift));
                    },
                );
                self.1(row as usize, first, keys);
            }
            Ok(())
        }
    }

    let tiles = axes.tiles.expect("axes are bytes");
    Scanner::new(tiles.kernel, bytes)?.scan_all(
        ScanInput::Tiles(tiles),
        0..axes.len,
        &mut Products(bytes, take),
    )
}
