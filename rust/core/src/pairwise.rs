//! The full distance matrix.

use crate::metric::Transform::{Half, Identity, Root};
use crate::scan::{
    BLOCK, Collector, GROUP, Kernel, Lanes, ScanInput, Scanner, Split, Strip, Tiles, key_float,
    queries_per_task,
};
use crate::simd::vectorized;
use crate::{Dtype, Element, Metric, Result, Rows, parallel};

/// With so few rows in X, checking Y beforehand would take as long as the work itself.
const FEWEST_TO_CHECK_FIRST: usize = 16;
const FEWEST_TO_PACK_ONCE: usize = 384;
const LARGEST_PACKED_ONCE: usize = 24 << 20;
const SHORT_TASK_BYTES: usize = 512 << 10;

/// Fills `out`, in row-major order, with the distance from each row of `x` to each row of `y`.
pub fn pairwise<T: Element>(metric: Metric, x: Rows, y: Rows, out: &mut [T]) -> Result<()> {
    x.require_width("X", "Y", (y.len, y.width))?;
    assert_eq!(out.len(), x.len * y.len);
    if y.len >= BLOCK / 2 || x.len <= 4 * BLOCK || y.len == 0 {
        return check_and_fill(metric, (x, "X"), (y, "Y"), out);
    }
    // The lanes are rows of Y, so the longer side has to be Y. Every metric is symmetric.
    let mut transposed = crate::buffer::Buffer::zeroed(out.len())?;
    check_and_fill(metric, (y, "Y"), (x, "X"), transposed.edit()?)?;
    for (column, distances) in transposed.chunks_exact(x.len).enumerate() {
        out[column..].iter_mut().step_by(y.len).zip(distances).for_each(|(slot, &distance)| *slot = distance);
    }
    Ok(())
}

fn check_and_fill<T: Element>(
    metric: Metric,
    (x, x_name): (Rows, &str),
    (y, y_name): (Rows, &str),
    out: &mut [T],
) -> Result<()> {
    let (largest, dtype) = (x.check(metric, x_name)?, x.dtype.join(y.dtype));
    y.check_form(metric, y_name)?;
    let assumed = Kernel::for_distances(metric, dtype, x.width, largest);
    if (1..FEWEST_TO_CHECK_FIRST).contains(&x.len) {
        // A bad or huge value in Y shows in the result.
        fill(assumed, x, y, out)?;
        if assumed.lanes == Lanes::U8 || Rows::new(out, 1).largest().is_finite() {
            return Ok(());
        }
    }
    let largest = largest.max(y.check(metric, y_name)?);
    fill(Kernel::for_sets(metric, &[x, y], largest), x, y, out)
}

fn fill<T: Element>(kernel: Kernel, x: Rows, y: Rows, out: &mut [T]) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    // Where Y is packed just once, tasks can be so short that fresh pages are written while still in the
    // cache.
    let packs_once = x.len >= FEWEST_TO_PACK_ONCE && y.len * kernel.pair_work(y.width) <= LARGEST_PACKED_ONCE;
    let tiles = packs_once
        .then(|| Tiles::build(kernel, y.width, y.len, |range, pack| pack(y.slice(range))))
        .transpose()?;
    let short_len = (SHORT_TASK_BYTES / (y.len * size_of::<T>())).max(y.row_bytes() / 16).clamp(GROUP, 96);
    let most_queries = if packs_once { short_len / GROUP * GROUP } else { queries_per_task(kernel, x.width) };
    // Writing a distance to fresh memory costs about as much as scoring 200 bytes.
    let split = Split::new(x.len, y.len, kernel.pair_work(x.width) + 200, most_queries);
    let (mut lines, mut tasks) = (out.chunks_exact_mut(y.len), Vec::new());
    for queries in &split.queries {
        let mut remaining: Vec<&mut [T]> = lines.by_ref().take(queries.len()).collect();
        for columns in &split.rows {
            let lines =
                remaining.iter_mut().map(|line| line.split_off_mut(..columns.len()).unwrap_or_default());
            tasks.push((
                queries.clone(),
                columns.clone(),
                Distances { kernel, first: columns.start, lines: lines.collect() },
            ));
        }
    }
    // Each thread takes neighbouring tasks, or two would wait for each other's page faults.
    let run_len = tasks.len().div_ceil(4 * split.threads);
    parallel::map_on(split.threads, tasks.chunks_mut(run_len), |run| {
        for (queries, columns, distances) in run {
            let input = tiles.as_ref().map_or(ScanInput::Rows(y), ScanInput::Tiles);
            Scanner::new(kernel, x.slice(queries.clone()))?.scan_all(input, columns.clone(), distances)?;
            parallel::checkpoint()?;
        }
        Ok(())
    })?;
    Ok(())
}

struct Distances<'a, T> {
    kernel: Kernel,
    /// The row of Y at which the lines start.
    first: usize,
    lines: Vec<&'a mut [T]>,
}

impl<T: Element> Collector for Distances<'_, T> {
    fn take(&mut self, mut strip: Strip) -> Result<()> {
        let (kernel, columns) = (self.kernel, strip.columns.clone());
        vectorized(
            #[inline(always)]
            || {
                for (nth, &query) in strip.queries.iter().enumerate() {
                    let out = &mut self.lines[query as usize][strip.first - self.first..][columns.clone()];
                    if kernel.lanes == Lanes::F64 {
                        write(out, strip.doubles(nth), |score| kernel.metric.distance(score));
                        continue;
                    }
                    let keys = &strip.keys(nth)[columns.clone()];
                    // A key that cannot be negative is the float's own bits, and so keeps a NaN of either
                    // sign.
                    let single = |key: i32| f32::from_bits(key as u32);
                    let metric = kernel.metric;
                    // Each arm is a loop without branches. All but the last are special cases of the last.
                    match (metric.transform(), metric.is_product(), kernel.has_float_keys(), T::TYPE) {
                        (Root, false, true, Dtype::F32) => write(out, keys, |key| single(key).sqrt().into()),
                        (Root, false, true, _) => write(out, keys, |key| f64::from(single(key)).sqrt()),
                        (Root, false, false, Dtype::F32) => {
                            write(out, keys, |key| (key as f32).sqrt().into())
                        }
                        (Root, false, false, _) => write(out, keys, |key| f64::from(key).sqrt()),
                        (Half, false, true, _) => write(out, keys, |key| (single(key) / 2.0).into()),
                        (Identity, true, true, _) => write(out, keys, |key| key_float(key).into()),
                        (Identity, true, false, _) => {
                            write(out, keys, |key| f64::from(key) * kernel.key_unit())
                        }
                        (Identity, false, true, _) => write(out, keys, |key| single(key).into()),
                        (Identity, false, false, Dtype::F32) => write(out, keys, |key| (key as f32).into()),
                        (Identity, false, false, _) => write(out, keys, f64::from),
                        _ => write(out, keys, |key| metric.distance(kernel.score(key))),
                    }
                }
            },
        );
        Ok(())
    }
}

#[inline(always)]
fn write<S: Copy, T: Element>(out: &mut [T], scores: &[S], distance: impl Fn(S) -> f64) {
    for (slot, &score) in out.iter_mut().zip(scores) {
        *slot = T::nearest(distance(score));
    }
}
