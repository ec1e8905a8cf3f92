//! Uniform 8-bit scalar quantisation of float rows, so that the faster byte kernel can prune them.
//!
//! Every column has an offset of its own and all share one step, so distances between codes are distances
//! between rows, up to the rounding. The largest rounding error of any row is measured, not estimated.

use serde::{Deserialize, Serialize};

use super::bound::Bound;
use crate::metric::Norm;
use crate::rows::Element;
use crate::scan::{Kernel, Lanes, WIDEST_BYTES, dot, norm_of_difference, normalize};
use crate::simd::{Floats, Job, Simd, dispatch, properties, vectorized};
use crate::{CowRows, Dtype, Matrix, Metric, Result, Rows, parallel, random, with_element};

/// Narrower rows are scored as fast in floats.
const NARROWEST: usize = 12;
/// Centres, for one, span far less than the rows that are compared with them.
const SPANNED_QUERIES: usize = 512;
/// The values that are scaled to unit length at a time, within the cache.
const RUN_VALUES: usize = 16_384;

#[derive(Clone, Serialize, Deserialize)]
pub struct ScalarQuantizer {
    metric: Metric,
    offsets: Vec<f64>,
    step: f64,
    #[serde(rename = "spread")]
    pub distortion: Distortion,
    /// Whether the queries of exact searches are rounded to even codes, on a CPU that scans faster for those.
    #[serde(default)]
    pub evens_queries: bool,
}

/// The worst case over the encoded rows, in steps.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Distortion {
    /// The distance from a row to its code.
    error: f64,
    /// For inner products, the distance from a code to the middle of the range.
    #[serde(rename = "reach")]
    code_norm: f64,
}

impl Distortion {
    pub fn join(self, other: Self) -> Self {
        Self { error: self.error.max(other.error), code_norm: self.code_norm.max(other.code_norm) }
    }
}

impl ScalarQuantizer {
    /// A quantiser that spans `rows` and a sample of likely `queries`, unless their width rules one out.
    /// Its distortion is yet to be measured.
    pub fn spanning(metric: Metric, rows: Rows, queries: Option<Rows>) -> Result<Option<Self>> {
        if !(NARROWEST..=WIDEST_BYTES).contains(&rows.width) || rows.len == 0 {
            return Ok(None);
        }
        let mut quantizer = Self {
            metric,
            offsets: vec![0.0; rows.width],
            step: 1.0,
            distortion: Distortion::default(),
            evens_queries: false,
        };
        if !metric.normalizes_rows() && rows.fits(Dtype::U8) {
            return Ok(Some(quantizer));
        }
        let sample = |queries: Rows| queries.gather(&random::sample(queries.len, SPANNED_QUERIES, 0));
        // The queries of an inner product have a scale of their own.
        let sample =
            queries.filter(|queries| queries.len > 0 && !metric.is_product()).map(sample).transpose()?;
        let runs = parallel::ranges(rows.len, rows.task_len()).map(|range| rows.slice(range));
        let parts = parallel::map(runs.chain(sample.as_ref().map(Matrix::rows)), |rows| {
            let mut ranges = Vec::new();
            quantizer.in_runs(rows, |_, run| {
                ranges.extend(with_element!(run.dtype, T => column_ranges::<T>(run)))
            });
            Ok(column_ranges::<f64>(Rows::new(&ranges, rows.width)))
        })?;
        let ranges = column_ranges::<f64>(Rows::new(&parts.concat(), rows.width));
        let (lows, highs) = ranges.split_at(rows.width);
        let widest = lows.iter().zip(highs).map(|(low, high)| high - low).fold(0.0, f64::max);
        quantizer.step = if widest > 1e-100 { widest / 255.0 } else { 1.0 };
        quantizer.offsets =
            lows.iter().zip(highs).map(|(low, high)| (low + high) / 2.0 - 127.5 * quantizer.step).collect();
        Ok(Some(quantizer))
    }

    pub fn suits(&self, metric: Metric, width: usize) -> bool {
        self.metric == metric && self.offsets.len() == width && width <= WIDEST_BYTES && !metric.counts_bits()
    }

    /// The kernel that scores codes against the queries of [`Self::encode_queries`].
    pub fn kernel(&self) -> Kernel {
        let metric = if self.metric.is_squared() { Metric::Sqeuclidean } else { self.metric };
        Kernel { signed_queries: metric.is_product(), ..Kernel::new(metric, Lanes::U8) }
    }

    pub fn encode(&self, rows: Rows) -> Result<(Matrix, Distortion)> {
        let mut codes = Matrix::zeroed(Dtype::U8, rows.len, rows.width)?;
        let targets = codes.values_mut::<u8>()?.chunks_mut(rows.task_len() * rows.width);
        let tasks = targets.zip(parallel::ranges(rows.len, rows.task_len()));
        let distortions = parallel::map(tasks, |(codes, range)| {
            Ok(self
                .round(rows.slice(range), codes, false)
                .into_iter()
                .fold(Distortion::default(), Distortion::join))
        })?;
        Ok((codes, distortions.into_iter().fold(Distortion::default(), Distortion::join)))
    }

    /// Codes and bounds for queries, and how many lie so far out of range that their bounds prune little.
    pub fn encode_queries(&self, queries: Rows, is_approximate: bool) -> Result<(Matrix, Vec<Bound>, usize)> {
        let mut codes = Matrix::zeroed(Dtype::U8, queries.len, queries.width)?;
        if self.metric.is_product() {
            let bounds = dispatch(RoundForProducts { quantizer: self, queries, codes: codes.values_mut()? });
            return Ok((codes, bounds, 0));
        }
        let to_even = self.evens_queries && !is_approximate && properties().splits_words;
        let distortions = self.round(queries, codes.values_mut()?, to_even);
        let bound = |distortion: &Distortion| {
            let absolute = (distortion.error + self.distortion.error) * self.step;
            // What is clipped to the range is no random error.
            let is_random = self.metric.is_squared()
                && distortion.error.max(self.distortion.error) <= self.step_diagonal() / 2.0;
            Bound {
                only_likely: is_approximate && is_random,
                ..Bound::perturbed(self.metric, queries.width, self.step, 0.0, absolute)
            }
        };
        let outliers =
            distortions.iter().filter(|distortion| distortion.error > 2.0 * self.step_diagonal()).count();
        Ok((codes, distortions.iter().map(bound).collect(), outliers))
    }

    /// Codes, on this thread, and the distance of each row from its code, in steps.
    pub fn encode_each<'a>(&self, rows: Rows<'a>) -> Result<(CowRows<'a>, Vec<f64>)> {
        if rows.dtype == Dtype::U8 && self.keeps_bytes() {
            return Ok((CowRows::Borrowed(rows), vec![0.0; rows.len]));
        }
        let mut codes = Matrix::zeroed(Dtype::U8, rows.len, rows.width)?;
        let errors =
            self.round(rows, codes.values_mut()?, false).into_iter().map(|distortion| distortion.error);
        Ok((CowRows::Owned(codes), errors.collect()))
    }

    /// Whether every byte is its own code.
    pub fn keeps_bytes(&self) -> bool {
        let is_zero = || {
            vectorized(
                #[inline(always)]
                || self.offsets.iter().fold(0, |all, x| all | x.to_bits()) == 0,
            )
        };
        self.step == 1.0 && !self.metric.normalizes_rows() && is_zero()
    }

    /// Whether `distortion` is worse than rounding alone can cause, so that some rows lie out of range.
    pub fn is_outgrown(&self) -> bool {
        self.distortion.error > 0.6 * self.step_diagonal()
    }

    /// Whether some row lies so far out of range that the codes are no longer worth having.
    pub fn is_useless(&self) -> bool {
        self.distortion.error > 1.5 * self.step_diagonal()
    }

    /// In steps. Rounding moves a row within the range by at most half of it.
    fn step_diagonal(&self) -> f64 {
        let width = self.offsets.len() as f64;
        match self.metric.error_norm() {
            Norm::L1 => width,
            Norm::L2 => width.sqrt(),
        }
    }

    /// Visits the rows as they are quantised, a run at a time, with the number of its first row.
    fn in_runs(&self, rows: Rows, mut visit: impl FnMut(usize, Rows)) {
        if !self.metric.normalizes_rows() {
            return visit(0, rows);
        }
        let run_len = (RUN_VALUES / rows.width).clamp(1, rows.len.max(1));
        let mut scratch = vec![0.0f64; run_len * rows.width];
        for run in parallel::ranges(rows.len, run_len) {
            let unit = &mut scratch[..run.len() * rows.width];
            normalize(self.metric, rows.slice(run.clone()), unit);
            visit(run.start, Rows::new(unit, rows.width));
        }
    }

    /// Writes the nearest code of each row, and returns each row's own distortion.
    fn round(&self, rows: Rows, codes: &mut [u8], to_even: bool) -> Vec<Distortion> {
        let mut distortions = Vec::with_capacity(rows.len);
        self.in_runs(rows, |first, rows| {
            dispatch(Round {
                quantizer: self,
                rows,
                codes: &mut codes[first * rows.width..],
                to_even,
                distortions: &mut distortions,
            });
        });
        distortions
    }
}

/// Two rows: the least and the greatest value of each column.
fn column_ranges<T: Element>(rows: Rows) -> Vec<f64> {
    let (mut lows, mut highs) = (vec![f64::INFINITY; rows.width], vec![f64::NEG_INFINITY; rows.width]);
    vectorized(
        #[inline(always)]
        || {
            for row in rows.values::<T>().chunks_exact(rows.width) {
                for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(row) {
                    // A plain comparison would become a masked store, which is slow with AVX2.
                    (*low, *high) = (low.min(value.widened()), high.max(value.widened()));
                }
            }
        },
    );
    [lows, highs].concat()
}

struct Round<'a> {
    quantizer: &'a ScalarQuantizer,
    rows: Rows<'a>,
    codes: &'a mut [u8],
    to_even: bool,
    distortions: &'a mut Vec<Distortion>,
}

impl Job for Round<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        with_element!(self.rows.dtype, T => self.each::<S::F64, T>())
    }
}

impl Round<'_> {
    #[inline(always)]
    fn each<V: Floats<Scalar = f64>, T: Element>(self) {
        let Self { quantizer, rows, codes, to_even, distortions } = self;
        let (width, per_step, norm) = (rows.width, 1.0 / quantizer.step, quantizer.metric.error_norm());
        let (mut steps, middle) =
            (vec![0.0; width], vec![128u8; if quantizer.metric.is_product() { width } else { 0 }]);
        for (row, code) in rows.values::<T>().chunks_exact(width).zip(codes.chunks_exact_mut(width)) {
            for (((steps, byte), &value), offset) in
                steps.iter_mut().zip(&mut *code).zip(row).zip(&quantizer.offsets)
            {
                *steps = (value.widened() - offset) * per_step;
                *byte = u8::nearest(*steps);
            }
            if to_even {
                code.iter_mut()
                    .zip(&steps)
                    .for_each(|(byte, steps)| *byte = u8::nearest(steps / 2.0).min(127) * 2);
            }
            // The arithmetic above rounds too.
            let error = norm_of_difference::<V, _, _>(norm, &steps, code) + width as f64 * 1e-12;
            let code_norm = if quantizer.metric.is_product() {
                norm_of_difference::<V, _, _>(norm, code, &middle)
            } else {
                0.0
            };
            distortions.push(Distortion { error, code_norm });
        }
    }
}

/// A query of an inner product has a scale of its own and no offsets: `query = scale * (code - 128) + rest`.
struct RoundForProducts<'a> {
    quantizer: &'a ScalarQuantizer,
    queries: Rows<'a>,
    codes: &'a mut [u8],
}

impl Job for RoundForProducts<'_> {
    type Output = Vec<Bound>;

    #[inline(always)]
    fn run<S: Simd>(self) -> Vec<Bound> {
        let Self { quantizer: ScalarQuantizer { metric, offsets, step, distortion, .. }, queries, codes } =
            self;
        let width = queries.width;
        let (mut query, mut rest, middle) = (vec![0.0f64; width], vec![0.0; width], vec![128u8; width]);
        let farthest = dot::<S::F64, _, _>(offsets, offsets).sqrt() + 255.0 * step * (width as f64).sqrt();
        let mut bounds = Vec::with_capacity(queries.len);
        for (nth, code) in codes.chunks_exact_mut(width).enumerate() {
            queries.row(nth).convert_into(&mut query);
            let scale = (queries.row(nth).largest() / 127.0).max(1e-100);
            for ((byte, rest), value) in code.iter_mut().zip(&mut rest).zip(&query) {
                *byte = u8::nearest(value * (1.0 / scale) + 128.0);
                *rest = value - scale * (f64::from(*byte) - 128.0);
            }
            let (length, rest_length) =
                (dot::<S::F64, _, _>(&query, &query).sqrt(), dot::<S::F64, _, _>(&rest, &rest).sqrt());
            let shift = -dot::<S::F64, _, _>(&query, offsets) - step * dot::<S::F64, _, _>(&rest, &middle);
            let absolute = step * (rest_length * distortion.code_norm + length * distortion.error)
                + length * farthest * 1e-11;
            bounds.push(Bound::perturbed(*metric, width, step * scale, shift, absolute + 1e-200));
        }
        bounds
    }
}
