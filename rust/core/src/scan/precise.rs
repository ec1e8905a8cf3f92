//! The definition of each score for real numbers: direct subtraction in `f64`.
//!
//! Faster kernels only decide which rows are worth this, so results are the same on every path.

use super::steps::{Dot, L1, SquaredL2, Step};
use crate::metric::{Formula, Norm, Scaling};
use crate::rows::Element;
use crate::simd::{Floats, Job, Simd, Vector, dispatch, prefetch};
use crate::{Metric, Rows, with_element};

/// How much of the coming rows is fetched while one is scored.
const LOOKAHEAD_BYTES: usize = 8192;

pub struct Precise {
    metric: Metric,
    query: Vec<f64>,
}

impl Precise {
    pub fn new(metric: Metric, query: Rows) -> Self {
        let mut values = vec![0.0; query.width];
        if metric.centres_rows() {
            with_element!(query.dtype, T => centre(query.values::<T>(), &mut values));
        } else {
            query.convert_into(&mut values);
        }
        Self { metric, query: values }
    }

    /// Writes the score of each of the numbered rows.
    pub fn score(&self, rows: Rows, numbers: &[u32], scores: &mut [f64]) {
        dispatch(Scores { precise: self, rows, numbers, scores });
    }
}

struct Scores<'a> {
    precise: &'a Precise,
    rows: Rows<'a>,
    numbers: &'a [u32],
    scores: &'a mut [f64],
}

impl Job for Scores<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        with_element!(self.rows.dtype, T => self.each::<S::F64, T>())
    }
}

impl Scores<'_> {
    #[inline(always)]
    fn each<V: Floats<Scalar = f64>, T: Element>(self) {
        let Self { precise: Precise { metric, query }, rows, numbers, scores } = self;
        let (values, width, formula) = (rows.values::<T>(), rows.width, metric.formula());
        let query_square = if metric.normalizes_rows() { dot::<V, _, _>(query, query) } else { 0.0 };
        // Rows that fit the second-level cache are there already.
        let ahead = if size_of_val(values) < 1 << 20 {
            0
        } else {
            LOOKAHEAD_BYTES.div_ceil(rows.row_bytes()).min(24)
        };
        let fetch = |&number: &u32| {
            prefetch(&rows.row(number as usize).bytes()[..rows.row_bytes().min(LOOKAHEAD_BYTES)])
        };
        numbers.iter().take(ahead).for_each(fetch);
        let mut centred = vec![0.0; if metric.centres_rows() { width } else { 0 }];
        for (nth, (&number, score)) in numbers.iter().zip(scores).enumerate() {
            if ahead > 0 && nth + ahead < numbers.len() {
                fetch(&numbers[nth + ahead]);
            }
            let row = &values[number as usize * width..][..width];
            *score = match formula {
                Formula::L1 => total::<L1<V>, _, _>(query, row),
                Formula::NegatedDot => 0.0 - dot::<V, _, _>(query, row),
                Formula::SquaredL2(Scaling::Unit) => between_directions::<V, _>(query, query_square, row),
                Formula::SquaredL2(Scaling::CentredUnit) => {
                    centre(row, &mut centred);
                    between_directions::<V, _>(query, query_square, &centred)
                }
                Formula::SquaredL2(Scaling::None) => total::<SquaredL2<V>, _, _>(query, row),
                Formula::Hamming(_) => unreachable!("bits are scored exactly, and never again"),
            };
        }
    }
}

/// The squared distance of the two at unit length.
#[inline(always)]
fn between_directions<V: Floats<Scalar = f64>, T: Element>(
    query: &[f64],
    query_square: f64,
    row: &[T],
) -> f64 {
    let lengths = (query_square * dot::<V, _, _>(row, row)).sqrt();
    (2.0 - 2.0 * (dot::<V, _, _>(query, row) / lengths)).clamp(0.0, 4.0)
}

/// Writes a row less its mean. The first value is taken off before summing, so that an offset costs no digits.
#[inline(always)]
fn centre<T: Element>(row: &[T], target: &mut [f64]) {
    target.iter_mut().zip(row).for_each(|(target, value)| *target = value.widened() - row[0].widened());
    let (runs, rest) = target.as_chunks::<8>();
    let sums = runs.iter().fold([0.0; 8], |sums, run| std::array::from_fn(|lane| sums[lane] + run[lane]));
    let mean = sums.iter().chain(rest).sum::<f64>() / row.len() as f64;
    target.iter_mut().for_each(|value| *value -= mean);
}

#[inline(always)]
pub fn dot<V: Floats<Scalar = f64>, A: Element, B: Element>(a: &[A], b: &[B]) -> f64 {
    total::<Dot<V>, A, B>(a, b)
}

#[inline(always)]
pub fn norm_of_difference<V: Floats<Scalar = f64>, A: Element, B: Element>(
    norm: Norm,
    a: &[A],
    b: &[B],
) -> f64 {
    match norm {
        Norm::L1 => total::<L1<V>, A, B>(a, b),
        Norm::L2 => total::<SquaredL2<V>, A, B>(a, b).sqrt(),
    }
}

/// Takes a step for every column of two rows of one width.
#[inline(always)]
fn total<K: Step<V: Floats<Scalar = f64>>, A: Element, B: Element>(a: &[A], b: &[B]) -> f64 {
    let lanes = K::V::LANES;
    let (a_runs, b_runs) = (a.chunks_exact(4 * lanes), b[..a.len()].chunks_exact(4 * lanes));
    let (a_rest, b_rest) = (a_runs.remainder().chunks_exact(lanes), b_runs.remainder().chunks_exact(lanes));
    let (a_last, b_last) = (a_rest.remainder(), b_rest.remainder());
    let mut totals = [K::V::zero(); 4];
    for (a, b) in a_runs.zip(b_runs) {
        for (nth, total) in totals.iter_mut().enumerate() {
            *total = K::step(*total, widen(&a[nth * lanes..][..lanes]), widen(&b[nth * lanes..][..lanes]));
        }
    }
    for (a, b) in a_rest.zip(b_rest) {
        totals[0] = K::step(totals[0], widen(a), widen(b));
    }
    if !a_last.is_empty() {
        totals[1] = K::step(totals[1], widen(a_last), widen(b_last));
    }
    totals[0].add(totals[1]).add(totals[2].add(totals[3])).sum()
}

/// Up to a vector of values as doubles, with zeros after them.
#[inline(always)]
fn widen<V: Floats<Scalar = f64>, T: Element>(values: &[T]) -> V {
    let mut doubles = [0.0; 8];
    for (lane, double) in doubles[..V::LANES].iter_mut().enumerate() {
        *double = values.get(lane).map_or(0.0, |value| value.widened());
    }
    V::read(&doubles)
}

/// Writes each row as the metric scales it.
pub fn normalize<T: Element>(metric: Metric, rows: Rows, target: &mut [T]) {
    struct Normalize<'a, T>(Metric, Rows<'a>, &'a mut [T]);

    impl<T: Element> Job for Normalize<'_, T> {
        type Output = ();

        #[inline(always)]
        fn run<S: Simd>(self) {
            let Self(metric, rows, target) = self;
            let mut centred = vec![0.0; if metric.centres_rows() { rows.width } else { 0 }];
            with_element!(rows.dtype, Given => {
                for (row, target) in rows.values::<Given>().chunks_exact(rows.width).zip(target.chunks_exact_mut(rows.width)) {
                    if metric.centres_rows() {
                        centre(row, &mut centred);
                        to_unit_length::<S::F64, _, _>(&centred, target);
                    } else {
                        to_unit_length::<S::F64, _, _>(row, target);
                    }
                }
            })
        }
    }

    dispatch(Normalize(metric, rows, target));
}

#[inline(always)]
fn to_unit_length<V: Floats<Scalar = f64>, S: Element, T: Element>(row: &[S], target: &mut [T]) {
    let scale = 1.0 / dot::<V, _, _>(row, row).sqrt();
    target.iter_mut().zip(row).for_each(|(target, value)| *target = T::nearest(value.widened() * scale));
}
