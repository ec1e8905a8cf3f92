//! Principal axes of byte rows, by orthogonal iteration on their covariance (Golub and Van Loan).

use rand::RngExt;

use crate::pairwise::pairwise;
use crate::scan::dot;
use crate::simd::{Job, Simd, dispatch};
use crate::{Metric, Result, Rows, parallel, random};

/// Each multiplies twice. Axes of nearly equal variance stay mixed, which loses nearly none of it.
const ROUNDS: usize = 4;
/// Of the mean variance. It keeps the axes apart where the rows span fewer dimensions than are asked for.
const RIDGE: f64 = 1e-3;

/// `count` orthonormal rows, in about the order of falling variance. `mean` is that of `sample`.
pub fn principal_axes(sample: Rows, mean: &[f64], count: usize, seed: u64) -> Result<Vec<f64>> {
    let (width, mut random) = (sample.width, random::generator(seed));
    let covariance = covariance(sample, mean)?;
    let mut axes: Vec<f64> = (0..count * width).map(|_| random.random_range(-1.0..1.0)).collect();
    let mut halfway = axes.clone();
    for _ in 0..ROUNDS {
        // The metric negates the products, and twice does no harm.
        let covariance = Rows::new(&covariance, width);
        pairwise(Metric::InnerProduct, Rows::new(&axes, width), covariance, &mut halfway)?;
        pairwise(Metric::InnerProduct, Rows::new(&halfway, width), covariance, &mut axes)?;
        dispatch(GramSchmidt { axes: &mut axes, width });
        parallel::checkpoint()?;
    }
    Ok(axes)
}

fn covariance(sample: Rows, mean: &[f64]) -> Result<Vec<f64>> {
    let (width, mut columns) = (sample.width, vec![0u8; sample.bytes().len()]);
    // Rows go in runs, so that each line of the columns is written at once.
    for run in parallel::ranges(sample.len, 64) {
        let rows = sample.slice(run.clone()).bytes();
        for (nth, column) in columns.chunks_exact_mut(sample.len).enumerate() {
            let values = rows[nth..].iter().step_by(width);
            column[run.clone()].iter_mut().zip(values).for_each(|(slot, &value)| *slot = value);
        }
    }
    let (columns, mut covariance) = (Rows::new(&columns, sample.len), vec![0.0; width * width]);
    pairwise(Metric::InnerProduct, columns, columns, &mut covariance)?;
    for (line, own) in covariance.chunks_exact_mut(width).zip(mean) {
        line.iter_mut().zip(mean).for_each(|(slot, other)| *slot = -*slot / sample.len as f64 - own * other);
    }
    let total: f64 = covariance.iter().step_by(width + 1).sum();
    covariance.iter_mut().step_by(width + 1).for_each(|slot| *slot += RIDGE * total.max(1.0) / width as f64);
    Ok(covariance)
}

struct GramSchmidt<'a> {
    axes: &'a mut [f64],
    width: usize,
}

impl Job for GramSchmidt<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self) {
        for start in (0..self.axes.len()).step_by(self.width) {
            let (earlier, axis) = self.axes[..start + self.width].split_at_mut(start);
            for other in earlier.chunks_exact(self.width) {
                let along = dot::<S::F64, _, _>(axis, other);
                axis.iter_mut().zip(other).for_each(|(value, other)| *value -= along * other);
            }
            let scale = 1.0 / dot::<S::F64, _, _>(axis, axis).sqrt();
            axis.iter_mut().for_each(|value| *value *= scale);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axes_are_orthonormal_and_follow_the_variance() {
        // Columns 0 and 1 rise together, column 2 varies less, and the others not at all.
        let row = |n: u32| [n % 200, n % 200, n * 7919 % 53, 9, 9].map(|value| value as u8);
        let values: Vec<u8> = (0..3000).flat_map(row).collect();
        let (rows, all) = (Rows::new(&values, 5), (0..3000).collect::<Vec<_>>());
        let axes = principal_axes(rows, &crate::kmeans::mean(rows, &all), 4, 0).unwrap();
        let axes = axes.as_chunks::<5>().0;
        assert!((axes[0][0].abs() - 0.5f64.sqrt()).abs() < 1e-2 && axes[1][2].abs() > 0.99);
        for (a, b) in (0..4).flat_map(|a| (0..4).map(move |b| (a, b))) {
            let product: f64 = axes[a].iter().zip(axes[b]).map(|(x, y)| x * y).sum();
            assert!((product - f64::from(u8::from(a == b))).abs() < 1e-6);
        }
    }
}
