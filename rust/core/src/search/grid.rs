//! Rounds float rows to bytes, so that the byte kernel can filter them at four times the speed.
//!
//! Every column has an offset of its own and all share one step, so distances between codes are distances
//! between rows, up to the rounding. The largest rounding error of any row is measured, not estimated.

use serde::{Deserialize, Serialize};

use super::bound::Bound;
use crate::rows::Element;
use crate::scan::{Kernel, WIDEST_BYTES, normalize, total};
use crate::simd::vectorized;
use crate::{Dtype, Matrix, Metric, Result, Rows, parallel};

/// Narrower rows are scored as fast in floats.
const NARROWEST: usize = 12;
/// The values that are widened at a time, within the first-level cache.
const RUN_VALUES: usize = 2048;

#[derive(Clone, Serialize, Deserialize)]
pub struct Grid {
    metric: Metric,
    offsets: Vec<f64>,
    step: f64,
    pub spread: Spread,
}

/// The worst case over the encoded rows, in steps.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spread {
    /// The distance from a row to its code.
    error: f64,
    /// For inner products, the distance from a code to the middle of the grid.
    reach: f64,
}

impl Spread {
    pub fn join(self, other: Self) -> Self {
        Self { error: self.error.max(other.error), reach: self.reach.max(other.reach) }
    }
}

impl Grid {
    /// A grid that spans `rows`, unless their width rules one out. Its spread is yet to be measured.
    pub fn spanning(metric: Metric, rows: Rows) -> Result<Option<Self>> {
        if !(NARROWEST..=WIDEST_BYTES).contains(&rows.width) || rows.len == 0 {
            return Ok(None);
        }
        let mut grid = Self { metric, offsets: vec![0.0; rows.width], step: 1.0, spread: Spread::default() };
        if metric != Metric::Cosine && rows.fits(Dtype::U8) {
            return Ok(Some(grid));
        }
        let unbounded = || (vec![f64::INFINITY; rows.width], vec![f64::NEG_INFINITY; rows.width]);
        let parts = parallel::map(parallel::ranges(rows.len, rows.task_len()), |range| {
            let (mut lows, mut highs) = unbounded();
            grid.each_row(
                rows.slice(range),
                #[inline(always)]
                |_, row| extend_ranges(&mut lows, &mut highs, row),
            );
            Ok((lows, highs))
        })?;
        let (mut lows, mut highs) = unbounded();
        parts
            .iter()
            .flat_map(|(lows, highs)| [lows, highs])
            .for_each(|row| extend_ranges(&mut lows, &mut highs, row));
        let widest = lows.iter().zip(&highs).map(|(low, high)| high - low).fold(0.0, f64::max);
        grid.step = if widest > 1e-100 { widest / 255.0 } else { 1.0 };
        grid.offsets =
            lows.iter().zip(&highs).map(|(low, high)| (low + high) / 2.0 - 127.5 * grid.step).collect();
        Ok(Some(grid))
    }

    pub fn suits(&self, metric: Metric, width: usize) -> bool {
        self.metric == metric && self.offsets.len() == width && width <= WIDEST_BYTES && !metric.counts_bits()
    }

    /// The kernel that scores codes against the queries of [`Self::encode_queries`].
    pub fn kernel(&self) -> Kernel {
        let metric = if self.metric.is_squared() { Metric::Sqeuclidean } else { self.metric };
        Kernel { metric, lanes: Dtype::U8, signed_queries: metric == Metric::InnerProduct }
    }

    pub fn encode(&self, rows: Rows) -> Result<(Matrix, Spread)> {
        let mut codes = Matrix::zeroed(Dtype::U8, rows.len, rows.width)?;
        let targets = codes.values_mut::<u8>()?.chunks_mut(rows.task_len() * rows.width);
        let parts =
            parallel::map(targets.zip(parallel::ranges(rows.len, rows.task_len())), |(target, range)| {
                let mut spread = Spread::default();
                self.each_row(
                    rows.slice(range),
                    #[inline(always)]
                    |nth, row| {
                        let code = &mut target[nth * rows.width..][..rows.width];
                        spread.error = spread.error.max(self.round(row, code));
                        if self.metric == Metric::InnerProduct {
                            let reach = total(row, code, |_, byte| (byte - 128.0) * (byte - 128.0));
                            spread.reach = spread.reach.max(reach.sqrt());
                        }
                    },
                );
                Ok(spread)
            })?;
        Ok((codes, parts.into_iter().fold(Spread::default(), Spread::join)))
    }

    /// Codes and bounds for queries, and how many lie so far off the grid that their bounds prune little.
    pub fn encode_queries(&self, queries: Rows) -> Result<(Matrix, Vec<Bound>, usize)> {
        let width = queries.width;
        let mut codes = Matrix::zeroed(Dtype::U8, queries.len, width)?;
        let (target, mut bounds, mut strays) =
            (codes.values_mut::<u8>()?, Vec::with_capacity(queries.len), 0);
        let tolerated =
            2.0 * if self.metric == Metric::Manhattan { width as f64 } else { (width as f64).sqrt() };
        self.each_row(
            queries,
            #[inline(always)]
            |nth, query| {
                let code = &mut target[nth * width..][..width];
                if self.metric == Metric::InnerProduct {
                    return bounds.push(self.round_for_product(query, code));
                }
                let error = self.round(query, code);
                strays += usize::from(error > tolerated);
                let absolute = (error + self.spread.error) * self.step;
                bounds.push(Bound::displaced(self.metric, width, self.step, 0.0, absolute));
            },
        );
        Ok((codes, bounds, strays))
    }

    /// Whether `spread` is worse than rounding alone can cause, so that some rows lie off the grid.
    pub fn is_outgrown(&self) -> bool {
        let width = self.offsets.len() as f64;
        self.spread.error > 0.6 * if self.metric == Metric::Manhattan { width } else { width.sqrt() }
    }

    /// Visits each row as `f64` scratch values; for cosine, at unit length.
    #[inline(always)]
    fn each_row(&self, rows: Rows, mut visit: impl FnMut(usize, &mut [f64])) {
        let run_len = (RUN_VALUES / rows.width).clamp(1, rows.len.max(1));
        let mut scratch = vec![0.0; run_len * rows.width];
        for run in parallel::ranges(rows.len, run_len) {
            let values = &mut scratch[..run.len() * rows.width];
            rows.slice(run.clone()).convert_into(values);
            vectorized(
                #[inline(always)]
                || {
                    if self.metric == Metric::Cosine {
                        normalize(values, rows.width);
                    }
                    for (nth, row) in run.zip(values.chunks_exact_mut(rows.width)) {
                        visit(nth, row);
                    }
                },
            );
        }
    }

    /// Writes the nearest code, and returns its distance from the row in steps.
    #[inline(always)]
    fn round(&self, row: &mut [f64], code: &mut [u8]) -> f64 {
        let per_step = 1.0 / self.step;
        for ((value, byte), offset) in row.iter_mut().zip(code.iter_mut()).zip(&self.offsets) {
            *value = (*value - offset) * per_step;
            *byte = u8::nearest(*value);
        }
        let error = match self.metric {
            Metric::Manhattan => total(row, code, |value, byte| (value - byte).abs()),
            _ => total(row, code, |value, byte| (value - byte) * (value - byte)).sqrt(),
        };
        // The arithmetic above rounds too.
        error + row.len() as f64 * 1e-12
    }

    /// A query of an inner product has a scale of its own and no offsets: `q = scale * (code - 128) + rest`.
    #[inline(always)]
    fn round_for_product(&self, query: &[f64], code: &mut [u8]) -> Bound {
        let largest = query.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        let scale = if largest > 1e-100 { largest / 127.0 } else { 1.0 };
        code.iter_mut().zip(query).for_each(|(byte, value)| *byte = u8::nearest(value / scale + 128.0));
        let rest = |value: f64, byte: f64| value - scale * (byte - 128.0);
        let rest_length = total(query, code, |value, byte| rest(value, byte).powi(2)).sqrt();
        let length = total(query, query, |a, b| a * b).sqrt();
        let shift = -total(query, &self.offsets, |a, b| a * b) - 128.0 * self.step * total(query, code, rest);
        let magnitude =
            total(query, &self.offsets, |value, offset| value.abs() * (offset.abs() + 255.0 * self.step));
        let absolute =
            self.step * (rest_length * self.spread.reach + length * self.spread.error) + magnitude * 1e-11;
        Bound::displaced(self.metric, query.len(), self.step * scale, shift, absolute)
    }
}

#[inline(always)]
fn extend_ranges(lows: &mut [f64], highs: &mut [f64], row: &[f64]) {
    for ((low, high), &value) in lows.iter_mut().zip(highs).zip(row) {
        *low = if value < *low { value } else { *low };
        *high = if value > *high { value } else { *high };
    }
}
