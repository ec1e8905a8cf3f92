//! Learns a projection, and chooses its width by a trial on the rows' own neighbours.
//!
//! Fewer components make the first pass cheaper and the shortlist longer. The trial measures how long, for
//! each width, and the width of the least work in all wins.

use super::pca::principal_axes;
use super::{MIDDLE, Projection, Settings, all_have_length, lengths, products, rounding_metric};
use crate::scan::Precise;
use crate::search::{ScalarQuantizer, Storage, Table, knn};
use crate::simd::vectorized;
use crate::{CowRows, Dtype, Element, Matrix, Metric, Result, Rows, kmeans, parallel, random};

/// With fewer rows, learning takes longer than thousands of searches.
const FEWEST_ROWS: usize = 10_000;
/// Narrower rows are scanned quickly as they are, and wider ones have too large a covariance.
const ROW_WIDTHS: std::ops::RangeInclusive<usize> = 96..=4096;
/// Mostly whole cache lines.
const WIDTHS: [usize; 10] = [32, 64, 96, 128, 192, 256, 320, 384, 448, 512];
const SAMPLE_ROWS: usize = 8192;
/// The sample's largest component lies this many steps from the middle, which leaves room for larger ones.
const LARGEST_COMPONENT: f32 = 116.0;
/// Times the greatest loss in the sample. Hardly a query from the same source loses more.
const LOSS_MARGIN: f32 = 1.5;

const TRIAL_QUERIES: usize = 192;
/// A query's nearest rows, among which the codes have to find the nearest ten.
pub const POOL: usize = 192;
/// The query itself, and the rows that are likely to be its siblings.
const SKIPPED: usize = 4;
const TRUE_HITS: usize = 10;
/// The share of the true hits that a shortlist may lack.
const LOSS: f64 = 0.012;
/// Fetching a byte of a shortlisted row costs as much as scanning this many.
const FETCH_COST: usize = 8;
/// Selecting a row and waiting for it costs as much as fetching this many bytes.
const ROW_OVERHEAD: usize = 500;

/// What an index can spend on codes.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The most bytes that a code may have.
    pub widest: usize,
    /// A search takes as long as a scan of this many codes.
    pub scanned: usize,
    /// A code is read in pieces of this many bytes.
    pub granule: usize,
}

impl Budget {
    /// The bytes that an index may add to a row, to stay within 1.5 times its size. Small types get more.
    pub fn spare_bytes(table: Table) -> usize {
        let tenths_a_column = match table.dtype {
            Dtype::U8 | Dtype::I8 => 12,
            Dtype::F16 => 14,
            Dtype::F32 | Dtype::F64 => 20,
        };
        table.width * tenths_a_column / 10
    }
}

impl Projection {
    /// A projection and the codes of the rows, unless the rows do not suit one.
    pub fn fit(table: Table, budget: Budget, seed: u64) -> Result<Option<(Self, Matrix)>> {
        let (rows, metric) = (table.rows.expect("rows are fitted as given"), rounding_metric(table.metric));
        let widest = budget.widest.min(rows.width).min(WIDTHS[WIDTHS.len() - 1]) / 16 * 16;
        if rows.len < FEWEST_ROWS
            || !ROW_WIDTHS.contains(&rows.width)
            || widest < WIDTHS[0]
            || !metric.is_squared()
        {
            return Ok(None);
        }
        let length = lengths(rows).next().filter(|_| table.metric.is_product());
        let Some(quantizer) = ScalarQuantizer::spanning(metric, rows, None)? else { return Ok(None) };
        if length.is_some_and(|length| !all_have_length(rows, length)) {
            return Ok(None);
        }
        let bytes = match rows.dtype == Dtype::U8 && quantizer.keeps_bytes() {
            true => CowRows::Borrowed(rows),
            false => CowRows::Owned(quantizer.encode(rows)?.0),
        };
        let sample = bytes.rows().gather(&random::sample(rows.len, SAMPLE_ROWS, seed))?;
        let widest = Self::of_sample(quantizer, sample.rows(), widest, seed)?;
        let Some((width, spares)) = widest.best_width(table, bytes.rows(), budget, seed)? else {
            return Ok(None);
        };
        let mut projection = widest.narrowed(width)?;
        let losses =
            projection.losses(sample.rows(), projection.project(sample.rows())?.rows()).fold(0.0, f32::max);
        // Rounding a value, or a component, adds a square of up to a quarter.
        let rounding = (rows.width as f32 + width as f32 * projection.settings.step.powi(2)) / 4.0;
        projection.settings =
            Settings { most_lost: LOSS_MARGIN * losses + rounding, spares, length, ..projection.settings };
        let codes = projection.in_tasks(bytes.rows(), |bytes| projection.project(bytes))?;
        Ok(Some((projection, codes)))
    }

    fn of_sample(quantizer: ScalarQuantizer, sample: Rows, width: usize, seed: u64) -> Result<Self> {
        let mean = kmeans::mean(sample, &(0..sample.len as u32).collect::<Vec<_>>());
        let (mut weights, mut scales) = (Vec::new(), Vec::new());
        for axis in principal_axes(sample, &mean, width, seed)?.chunks_exact(sample.width) {
            let unit = Rows::new(axis, sample.width).largest() / f64::from(i8::MAX);
            weights.extend(axis.iter().map(|value| u8::nearest(value / unit + f64::from(MIDDLE))));
            // The key of a product is twice its size.
            scales.push(unit as f32 / 2.0);
        }
        let axes = Storage::packed(Metric::InnerProduct, Rows::new(&weights, sample.width), None, 255.0)?;
        let centre: Vec<u8> = mean.into_iter().map(u8::nearest).collect();
        let (mut origin, mut largest) = (vec![0; width], 1.0f32);
        products(axes.table(), Rows::new(&centre, sample.width), |_, first, keys| {
            origin[first..][..keys.len()].copy_from_slice(keys)
        })?;
        products(axes.table(), sample, |_, first, keys| {
            for ((key, origin), scale) in keys.iter().zip(&origin[first..]).zip(&scales[first..]) {
                largest = largest.max((key - origin).abs() as f32 * scale);
            }
        })?;
        let step = largest / LARGEST_COMPONENT;
        scales.iter_mut().for_each(|scale| *scale /= step);
        let offsets = origin.iter().zip(&scales).map(|(&key, scale)| f32::from(MIDDLE) - key as f32 * scale);
        let offsets = offsets.collect();
        let settings =
            Settings { quantizer, centre, scales, offsets, step, most_lost: 0.0, spares: 0, length: None };
        Ok(Self { axes, settings })
    }

    fn narrowed(mut self, width: usize) -> Result<Self> {
        let kept = self.axes.table().gather(&(0..width as u32).collect::<Vec<_>>())?;
        self.settings.scales.truncate(width);
        self.settings.offsets.truncate(width);
        Ok(Self { axes: Storage::packed(Metric::InnerProduct, kept.rows(), None, 255.0)?, ..self })
    }

    /// The width of the least work and the spares that it needs, unless none ranks the pool well.
    fn best_width(
        &self,
        table: Table,
        bytes: Rows,
        budget: Budget,
        seed: u64,
    ) -> Result<Option<(usize, usize)>> {
        let widths: Vec<usize> =
            WIDTHS.into_iter().filter(|&width| width < self.width()).chain([self.width()]).collect();
        let (queries, mut pools) = (random::sample(bytes.len, TRIAL_QUERIES, !seed), Vec::new());
        knn(Self::METRIC, bytes, Some(bytes.gather(&queries)?.rows()), POOL, &mut |hits| {
            pools.extend(hits.all().iter().map(|hit| hit.id as u32));
            Ok(())
        })?;
        let ranks = parallel::map(queries.iter().zip(pools.chunks_exact(POOL)), |(&query, pool)| {
            self.ranks_of_true_hits(table, bytes, query, pool, &widths)
        })?;
        let shortlist_len = |nth: usize| {
            let mut ranks: Vec<usize> = ranks.iter().flat_map(|by_width| by_width[nth]).collect();
            let last_kept = ((1.0 - LOSS) * ranks.len() as f64) as usize;
            (*ranks.select_nth_unstable(last_kept).1).max(TRUE_HITS + 1)
        };
        let row_cost = FETCH_COST * (table.width * table.dtype.size() + ROW_OVERHEAD);
        let choices = widths.iter().enumerate().map(|(nth, &width)| (width, shortlist_len(nth)));
        // A longer shortlist would have rows from beyond the pool.
        let best = choices.filter(|&(_, len)| len <= POOL / 2).min_by_key(|&(width, len)| {
            budget.scanned * width.next_multiple_of(budget.granule) + table.width * width + len * row_cost
        });
        Ok(best.map(|(width, len)| (width, len - TRUE_HITS)))
    }

    /// For each width, the places from 1 that the codes give the query's true hits.
    fn ranks_of_true_hits(
        &self,
        table: Table,
        bytes: Rows,
        query: u32,
        pool: &[u32],
        widths: &[usize],
    ) -> Result<Vec<[usize; TRUE_HITS]>> {
        let (rows, mut scores) = (table.rows.expect("rows are fitted as given"), vec![0.0; POOL]);
        Precise::new(table.metric, rows.row(query as usize)).score(rows, pool, &mut scores);
        let mut by_score: Vec<(f64, u32)> = scores.into_iter().zip(pool.iter().copied()).collect();
        by_score.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (scores, mut members): (Vec<f64>, Vec<u32>) = by_score.into_iter().skip(SKIPPED).unzip();
        members.push(query);
        let codes = self.project(bytes.gather(&members)?.rows())?;
        let (own, mut keys, mut done) = (codes.rows().row(scores.len()).bytes(), vec![0; scores.len()], 0);
        let ranks_at = |&width: &usize| {
            vectorized(
                #[inline(always)]
                || {
                    for (key, code) in keys.iter_mut().zip(codes.rows().bytes().chunks_exact(own.len())) {
                        let pairs = code[done..width].iter().zip(&own[done..width]);
                        *key += pairs.map(|(&a, &b)| (i32::from(a) - i32::from(b)).pow(2)).sum::<i32>();
                    }
                },
            );
            done = width;
            // A row that ties with a true hit is as good as it.
            std::array::from_fn(|hit| {
                let rivals = keys.iter().zip(&scores).filter(|&(_, &score)| score != scores[hit]);
                1 + rivals.filter(|&(&key, _)| key <= keys[hit]).count()
            })
        };
        Ok(widths.iter().map(ranks_at).collect())
    }
}
