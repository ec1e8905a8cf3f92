//! The distance between two sets of rows, after Fukata, Houle and Washio.
//!
//! `d(A, B)` is the mean Euclidean distance from a row of A to the nearest in B, and the set distance is
//! `sqrt(d(A, B) * d(B, A))`. One scan gives both: the minima of the rows of scores, and of their columns.

use crate::buffer::Buffer;
use crate::scan::{BLOCK, Collector, Kernel, Lanes, ScanInput, Scanner, Split, Strip, queries_per_task};
use crate::simd::{Ints, Job, Simd, dispatch};
use crate::{Metric, Result, Rows, parallel};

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
    if kernel.lanes == Lanes::F64 { scan::<i64>(kernel, a, b) } else { scan::<i32>(kernel, a, b) }
}

fn scan<T: Lowest>(kernel: Kernel, a: Rows, b: Rows) -> Result<f64> {
    let split = Split::new(a.len, 1, kernel.pair_work(a.width) * b.len, queries_per_task(kernel, a.width));
    let (mut of_a, of_b) = (vec![T::NONE; a.len], std::sync::Mutex::new(vec![T::NONE; b.len]));
    let tasks = of_a.chunks_mut(split.queries[0].len()).zip(split.queries);
    parallel::map_on(split.threads, tasks, |(of_queries, queries)| {
        let mut of_rows = Buffer::zeroed(b.len.next_multiple_of(BLOCK))?;
        let mut minima = Minima { of_queries, of_rows: of_rows.edit()? };
        minima.of_rows.fill(T::NONE);
        Scanner::new(kernel, a.slice(queries))?.scan_all(ScanInput::Rows(b), 0..b.len, &mut minima)?;
        of_b.lock().unwrap().iter_mut().zip(&*of_rows).for_each(|(low, &part)| *low = part.min(*low));
        Ok(())
    })?;
    let mean =
        |minima: &[T]| minima.iter().map(|low| low.score(kernel).sqrt()).sum::<f64>() / minima.len() as f64;
    Ok((mean(&of_a) * mean(&of_b.into_inner().unwrap())).sqrt())
}

/// Scores as integers: keys, or the bits of doubles, which are in order since none is negative.
trait Lowest: bytemuck::Pod + Ord + Send {
    const NONE: Self;

    fn score(self, kernel: Kernel) -> f64;
    fn take<V: Ints>(minima: &mut Minima<Self>, strip: Strip);
}

impl Lowest for i32 {
    const NONE: Self = Self::MAX;

    fn score(self, kernel: Kernel) -> f64 {
        kernel.score(self)
    }

    #[inline(always)]
    fn take<V: Ints>(minima: &mut Minima<Self>, mut strip: Strip) {
        for (nth, &query) in strip.queries.iter().enumerate() {
            let low = &mut minima.of_queries[query as usize];
            *low = strip.lowest::<V>(nth).min(*low);
        }
        let first = strip.first;
        strip.lower_columns::<V>(&mut minima.of_rows[first..]);
    }
}

impl Lowest for i64 {
    const NONE: Self = Self::MAX;

    fn score(self, _: Kernel) -> f64 {
        f64::from_bits(self as u64)
    }

    #[inline(always)]
    fn take<V: Ints>(minima: &mut Minima<Self>, strip: Strip) {
        for (nth, &query) in strip.queries.iter().enumerate() {
            let mut lowest = minima.of_queries[query as usize];
            for (low, score) in minima.of_rows[strip.first..].iter_mut().zip(strip.doubles(nth)) {
                let bits = score.to_bits() as i64;
                (*low, lowest) = (bits.min(*low), bits.min(lowest));
            }
            minima.of_queries[query as usize] = lowest;
        }
    }
}

struct Minima<'a, T> {
    of_queries: &'a mut [T],
    /// In whole blocks.
    of_rows: &'a mut [T],
}

impl<T: Lowest> Collector for Minima<'_, T> {
    fn take(&mut self, strip: Strip) -> Result<()> {
        dispatch(Take(self, strip));
        Ok(())
    }
}

struct Take<'a, 'b, 'c, T>(&'a mut Minima<'b, T>, Strip<'a, 'c>);

impl<T: Lowest> Job for Take<'_, '_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        T::take::<S::Ints>(self.0, self.1);
    }
}
