//! The definition of each score for real numbers: direct subtraction in `f64`, summed in one fixed order.
//!
//! Faster kernels only decide which rows are worth this, so results are the same on every path and CPU.

use crate::rows::Element;
use crate::simd::vectorized;
use crate::{Metric, Rows, with_element};

pub struct Precise {
    metric: Metric,
    query: Vec<f64>,
    squared_length: f64,
}

impl Precise {
    pub fn new(metric: Metric, query: Rows) -> Self {
        let mut values = vec![0.0; query.width];
        query.convert_into(&mut values);
        let squared_length =
            if metric == Metric::Cosine { total(&values, &values, |a, b| a * b) } else { 0.0 };
        Self { metric, query: values, squared_length }
    }

    pub fn score(&self, row: Rows) -> f64 {
        with_element!(row.dtype, T => vectorized(#[inline(always)] || self.score_of(row.values::<T>())))
    }

    #[inline(always)]
    fn score_of<T: Element>(&self, row: &[T]) -> f64 {
        match self.metric {
            Metric::Manhattan => total(&self.query, row, |a, b| (a - b).abs()),
            Metric::InnerProduct => 0.0 - total(&self.query, row, |a, b| a * b),
            Metric::Cosine => {
                let lengths = (self.squared_length * total(&self.query, row, |_, b| b * b)).sqrt();
                (2.0 - 2.0 * (total(&self.query, row, |a, b| a * b) / lengths)).clamp(0.0, 4.0)
            }
            _ => total(&self.query, row, |a, b| (a - b) * (a - b)),
        }
    }
}

/// The sum of `term` over the columns, in 16 running totals so that it vectorises without reordering.
#[inline(always)]
pub fn total<T: Element>(a: &[f64], b: &[T], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sum = 0.0;
    if !a_chunks.is_empty() {
        let mut totals = [0.0; 16];
        for (a, b) in a_chunks.iter().zip(b_chunks) {
            for lane in 0..16 {
                totals[lane] += term(a[lane], b[lane].into());
            }
        }
        sum = fold(&totals);
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        sum += term(a, b.into());
    }
    sum
}

/// Kept out of line, or the compiler narrows the loop above to match this tree.
#[inline(never)]
fn fold(totals: &[f64; 16]) -> f64 {
    let eight: [f64; 8] = std::array::from_fn(|lane| totals[lane] + totals[lane + 8]);
    let four: [f64; 4] = std::array::from_fn(|lane| eight[lane] + eight[lane + 4]);
    (four[0] + four[2]) + (four[1] + four[3])
}

/// Scales each row to unit length.
#[inline(always)]
pub fn normalize(values: &mut [f64], width: usize) {
    for row in values.chunks_exact_mut(width) {
        let scale = 1.0 / total(row, row, |a, b| a * b).sqrt();
        row.iter_mut().for_each(|value| *value *= scale);
    }
}
