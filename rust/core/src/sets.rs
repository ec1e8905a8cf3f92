//! The distance between two sets of rows, after Fukata, Houle and Washio.
//!
//! `d(A, B)` is the mean Euclidean distance from a row of A to the nearest in B, and the set distance is
//! `sqrt(d(A, B) * d(B, A))`. One scan gives both: the minima of the rows of scores, and of their columns.

use crate::scan::{Collector, Kernel, Scanner, Source, Split, Strip, queries_per_task};
use crate::simd::vectorized;
use crate::{Dtype, Metric, Result, Rows, parallel};

/// Fills `out` with the distance from each of `sets` to each of `others`, or to each other.
pub fn set_distances(sets: &[Rows], others: Option<&[Rows]>, out: &mut [f64]) -> Result<()> {
    let named =
        |name: &'static str, sets: &[Rows<'_>]| (0..sets.len()).map(move |nth| format!("{name} {nth}"));
    let names = named("set", sets).chain(named("other set", others.unwrap_or_default()));
    let filled = sets.iter().chain(others.unwrap_or_default()).zip(names).filter(|(set, _)| set.len > 0);
    let (all, names): (Vec<Rows>, Vec<String>) = filled.unzip();
    let mut largest = 0.0;
    for (set, name) in all.iter().zip(&names) {
        set.require_width(name, &names[0], (all[0].len, all[0].width))?;
        largest = set.check(Metric::Euclidean, name)?.max(largest);
    }
    let kernel = Kernel::for_sets(Metric::Euclidean, &all, largest);

    let columns = others.unwrap_or(sets);
    assert_eq!(out.len(), sets.len() * columns.len());
    if let ([a], Some([b]), [slot]) = (sets, others, &mut *out) {
        *slot = between(kernel, *a, *b)?;
        return Ok(());
    }
    // Lines are cut up too, so that one set against many is shared out as well.
    let lines = out.chunks_mut(columns.len().max(1)).enumerate();
    let piece_len = columns.len().div_ceil(4 * parallel::threads()).max(1);
    let tasks = lines
        .flat_map(|(line, slots)| slots.chunks_mut(piece_len).enumerate().map(move |piece| (line, piece)));
    parallel::map(tasks, |(line, (piece, slots))| {
        for (column, slot) in (piece * piece_len..).zip(slots) {
            if others.is_some() || column > line {
                *slot = between(kernel, sets[line], columns[column])?;
                parallel::checkpoint()?;
            }
        }
        Ok(())
    })?;
    if others.is_none() {
        for (line, set) in sets.iter().enumerate() {
            out[line * sets.len() + line] = if set.len == 0 { f64::INFINITY } else { 0.0 };
            (0..line).for_each(|column| out[line * sets.len() + column] = out[column * sets.len() + line]);
        }
    }
    Ok(())
}

fn between(kernel: Kernel, a: Rows, b: Rows) -> Result<f64> {
    if a.len == 0 || b.len == 0 {
        return Ok(f64::INFINITY);
    }
    // The longer set is broadcast and shared out; the shorter one is packed again for each task.
    let (a, b) = if a.len >= b.len { (a, b) } else { (b, a) };
    if kernel.lanes == Dtype::F64 { scan::<i64>(kernel, a, b) } else { scan::<i32>(kernel, a, b) }
}

fn scan<T: Lowest>(kernel: Kernel, a: Rows, b: Rows) -> Result<f64> {
    let split = Split::new(a.len, 1, kernel.pair_work(a.width) * b.len, queries_per_task(kernel, a.width));
    let (mut of_a, of_b) = (vec![T::NONE; a.len], std::sync::Mutex::new(vec![T::NONE; b.len]));
    let tasks = of_a.chunks_mut(split.queries[0].len()).zip(split.queries);
    parallel::map_on(split.threads, tasks, |(of_queries, queries)| {
        let mut minima = Minima { of_queries, of_rows: vec![T::NONE; b.len] };
        Scanner::new(kernel, a.slice(queries))?.scan_all(Source::Rows(b), 0..b.len, &mut minima)?;
        of_b.lock().unwrap().iter_mut().zip(minima.of_rows).for_each(|(low, part)| *low = part.min(*low));
        Ok(())
    })?;
    let mean =
        |minima: &[T]| minima.iter().map(|low| low.score(kernel).sqrt()).sum::<f64>() / minima.len() as f64;
    Ok((mean(&of_a) * mean(&of_b.into_inner().unwrap())).sqrt())
}

/// Scores as integers: keys, or the bits of doubles, which are in order since none is negative.
trait Lowest: Copy + Ord + Send {
    const NONE: Self;

    fn of<'a>(strip: &'a mut Strip, nth: usize) -> &'a [Self];
    fn score(self, kernel: Kernel) -> f64;
}

impl Lowest for i32 {
    const NONE: Self = Self::MAX;

    #[inline(always)]
    fn of<'a>(strip: &'a mut Strip, nth: usize) -> &'a [Self] {
        let columns = strip.columns.clone();
        &strip.keys(nth)[columns]
    }

    fn score(self, kernel: Kernel) -> f64 {
        kernel.score(self)
    }
}

impl Lowest for i64 {
    const NONE: Self = Self::MAX;

    #[inline(always)]
    fn of<'a>(strip: &'a mut Strip, nth: usize) -> &'a [Self] {
        bytemuck::cast_slice(strip.doubles(nth))
    }

    fn score(self, _: Kernel) -> f64 {
        f64::from_bits(self as u64)
    }
}

struct Minima<'a, T> {
    of_queries: &'a mut [T],
    of_rows: Vec<T>,
}

impl<T: Lowest> Collector for Minima<'_, T> {
    fn take(&mut self, mut strip: Strip) -> Result<()> {
        let of_rows = &mut self.of_rows[strip.first..][strip.columns.clone()];
        vectorized(
            #[inline(always)]
            || {
                for (nth, &query) in strip.queries.iter().enumerate() {
                    let low = &mut self.of_queries[query as usize];
                    *low = lower(of_rows, T::of(&mut strip, nth)).min(*low);
                }
            },
        );
        Ok(())
    }
}

/// Lowers each of `lows` to its score, and returns the lowest score.
#[inline(always)]
fn lower<T: Lowest>(lows: &mut [T], scores: &[T]) -> T {
    let mut lowest = T::NONE;
    for (low, &score) in lows.iter_mut().zip(scores) {
        (*low, lowest) = (score.min(*low), score.min(lowest));
    }
    lowest
}
