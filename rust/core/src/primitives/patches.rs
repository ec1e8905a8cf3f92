//! Histograms of the gradient directions in square patches, sampled at any place, scale and angle.
//!
//! A patch is a small grid of bilinear samples, so it costs the same whatever its size. Each 2 x 2 block of
//! samples gives a gradient, whose length is shared between the two nearest directions and then pooled
//! into cells, first down the columns and then across them.

use crate::simd::{Job, Simd, Singles, dispatch};
use crate::{Result, require};

const MAX_SIDE: usize = 31;
const MAX_SAMPLES: usize = (MAX_SIDE + 1) * (MAX_SIDE + 1);
const MAX_LANES: usize = 16;
const MAX_BINS: usize = 360;

/// A row-major picture of one channel.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub values: &'a [f32],
    pub columns: usize,
}

/// The x and y of a patch's centre, the pixels between its samples, and its angle in radians clockwise.
pub type Frame = [f32; 4];

/// How the gradients of a patch are pooled into `cells` x `cells` histograms of `bins` directions.
#[derive(Clone, Copy)]
pub struct Pooling<'a> {
    /// For each row of gradients, its weight in each row of cells. The same holds for the columns.
    pub weights: &'a [f32],
    pub cells: usize,
    pub bins: usize,
}

/// The histograms of patch `frames[i]` of plane `numbers[i]`, laid out as (patch, cell row, cell column, bin).
///
/// Bin 0 is centred on the patch's x axis, and the others follow anticlockwise, with y pointing down.
/// Gradients that reach outside the plane count for nothing.
pub fn gradient_histograms(
    planes: &[Plane],
    numbers: &[i64],
    frames: &[Frame],
    pooling: Pooling,
) -> Result<Vec<f32>> {
    let Pooling { weights, cells, bins } = pooling;
    require!(numbers.len() == frames.len(), "each frame must have one plane");
    require!(numbers.iter().all(|&n| (n as usize) < planes.len()), "there are {} planes", planes.len());
    let usable: Vec<_> = planes.iter().map(Plane::can_be_sampled).collect();
    require!(numbers.iter().all(|&n| usable[n as usize]), "a plane is below 2 x 2 pixels, or too large");
    require!((1..=MAX_BINS).contains(&bins), "there must be 1 to {MAX_BINS} bins");
    require!((1..=4).contains(&cells), "there must be 1 to 4 cells a side");
    require!(
        (1..=MAX_SIDE).contains(&(weights.len() / cells)),
        "there must be 1 to {MAX_SIDE} rows of weights"
    );
    let patches = Patches { planes, numbers, frames };
    Ok(match cells {
        1 => dispatch(Describe::<1> { patches, weights: weights.as_chunks().0, bins }),
        2 => dispatch(Describe::<2> { patches, weights: weights.as_chunks().0, bins }),
        3 => dispatch(Describe::<3> { patches, weights: weights.as_chunks().0, bins }),
        _ => dispatch(Describe::<4> { patches, weights: weights.as_chunks().0, bins }),
    })
}

struct Patches<'a> {
    planes: &'a [Plane<'a>],
    numbers: &'a [i64],
    frames: &'a [Frame],
}

/// The number of cells is a constant so that a gradient is added to a whole column of them at once.
struct Describe<'a, const CELLS: usize> {
    patches: Patches<'a>,
    weights: &'a [[f32; CELLS]],
    bins: usize,
}

impl<const CELLS: usize> Job for Describe<'_, CELLS> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn run<S: Simd>(self) -> Vec<f32> {
        let Self { patches: Patches { planes, numbers, frames }, weights, bins } = self;
        let mut histograms = vec![0.0; frames.len() * CELLS * CELLS * bins];
        let mut patch = Patch::new(weights.len() + 1);
        let mut sums = vec![[0.0; CELLS]; patch.side * (bins + 1)];
        // Plane by plane and from the top down, a patch finds most of its pixels in the cache.
        let place =
            |nth: usize| (numbers[nth] as u64) << 48 | u64::from(frames[nth][1] as u16) << 32 | nth as u64;
        let mut order: Vec<u64> = (0..frames.len()).map(place).collect();
        order.sort_unstable();
        for nth in order.into_iter().map(|place| place as u32 as usize) {
            let (plane, frame) = (planes[numbers[nth] as usize], frames[nth]);
            let out = &mut histograms[nth * CELLS * CELLS * bins..][..CELLS * CELLS * bins];
            patch.place::<S::F32>(plane, frame);
            patch.sample(plane);
            patch.take_gradients::<S::F32>();
            patch.bin_gradients::<S::F32>(bins);
            patch.pool(weights, bins, &mut sums, out);
        }
        histograms
    }
}

impl Plane<'_> {
    fn can_be_sampled(&self) -> bool {
        self.columns >= 2 && self.values.len() / self.columns >= 2 && i32::try_from(self.values.len()).is_ok()
    }
}

/// One value for each sample, and room for a vector to reach past the last row.
type PerSample<T> = [T; MAX_SAMPLES + 2 * MAX_LANES];

/// The working arrays for one patch of `side` x `side` samples, row after row.
///
/// Each step is a short loop over all of them. In one long loop, the CPU could not overlap the rounds.
#[repr(C, align(64))]
struct Patch {
    /// Each sample's place from the centre, in steps.
    across: PerSample<f32>,
    down: PerSample<f32>,
    /// The pixel at the top left of each sample, and how far past it the sample lies.
    lefts: PerSample<i32>,
    tops: PerSample<i32>,
    past_x: PerSample<f32>,
    past_y: PerSample<f32>,
    upper_pairs: PerSample<[f32; 2]>,
    lower_pairs: PerSample<[f32; 2]>,
    /// NaN outside the plane.
    samples: PerSample<f32>,
    /// Gradient `i` is that of the block whose top left sample is `i`. Those of the last column mean nothing.
    rights: PerSample<f32>,
    ups: PerSample<f32>,
    tangents: PerSample<f32>,
    /// The first of each gradient's two bins, and what each of them gets.
    first_bins: PerSample<i32>,
    first_shares: PerSample<f32>,
    second_shares: PerSample<f32>,
    side: usize,
}

// SAFETY: all its fields are numbers.
unsafe impl bytemuck::Zeroable for Patch {}

impl Patch {
    fn new(side: usize) -> Self {
        let centre = (side - 1) as f32 / 2.0;
        Self {
            across: std::array::from_fn(|i| (i % side) as f32 - centre),
            down: std::array::from_fn(|i| (i / side) as f32 - centre),
            side,
            ..bytemuck::Zeroable::zeroed()
        }
    }

    /// The number of samples in so many rows, rounded up to whole vectors.
    #[inline(always)]
    fn padded(&self, rows: usize) -> usize {
        (rows * self.side).next_multiple_of(MAX_LANES).min(MAX_SAMPLES)
    }

    #[inline(always)]
    fn place<V: Singles>(&mut self, Plane { values, columns }: Plane, [x, y, step, angle]: Frame) {
        let (sin, cos) = angle.sin_cos();
        let (sin, minus_sin, cos) = (V::splat(step * sin), V::splat(-step * sin), V::splat(step * cos));
        let (right, bottom) = (V::splat((columns - 1) as f32), V::splat((values.len() / columns - 1) as f32));
        for i in (0..self.padded(self.side)).step_by(V::LANES) {
            let (across, down) = (V::read(&self.across[i..]), V::read(&self.down[i..]));
            let x = V::splat(x).add_product(cos, across).add_product(minus_sin, down);
            let y = V::splat(y).add_product(sin, across).add_product(cos, down);
            let margin = x.min(right.sub(x)).min(y.min(bottom.sub(y)));
            x.write_whole(&mut self.lefts[i..]).write(&mut self.past_x[i..]);
            let past_y = y.write_whole(&mut self.tops[i..]);
            V::zero().if_less(margin, past_y, V::splat(f32::NAN)).write(&mut self.past_y[i..]);
        }
    }

    #[inline(always)]
    fn sample(&mut self, Plane { values, columns }: Plane) {
        let count = self.padded(self.side);
        let last = (values.len() - columns - 2) as u32;
        for i in 0..count {
            // A sample outside the plane may read any pixel.
            let pixel = self.tops[i].wrapping_mul(columns as i32).wrapping_add(self.lefts[i]);
            self.lefts[i] = (pixel as u32).min(last) as i32;
        }
        for i in 0..count {
            let upper = values.as_ptr().wrapping_add(self.lefts[i] as usize);
            // SAFETY: a row and one more pixel follow `last`.
            (self.upper_pairs[i], self.lower_pairs[i]) =
                unsafe { (upper.cast::<[f32; 2]>().read(), upper.add(columns).cast::<[f32; 2]>().read()) };
        }
        for i in 0..count {
            let ([a, b], [c, d]) = (self.upper_pairs[i], self.lower_pairs[i]);
            let (upper, lower) = (a + (b - a) * self.past_x[i], c + (d - c) * self.past_x[i]);
            self.samples[i] = upper + (lower - upper) * self.past_y[i];
        }
    }

    #[inline(always)]
    fn take_gradients<V: Singles>(&mut self) {
        let below = &self.samples[self.side..];
        for i in (0..self.padded(self.side - 1)).step_by(V::LANES) {
            let falling = V::read(&below[i + 1..]).sub(V::read(&self.samples[i..])).mul(V::splat(0.5));
            let rising = V::read(&self.samples[i + 1..]).sub(V::read(&below[i..])).mul(V::splat(0.5));
            let (right, up) = (rising.add(falling), rising.sub(falling));
            right.write(&mut self.rights[i..]);
            up.write(&mut self.ups[i..]);
            right.abs().min(up.abs()).div(right.abs().max(up.abs())).write(&mut self.tangents[i..]);
        }
    }

    #[inline(always)]
    fn bin_gradients<V: Singles>(&mut self, bins: usize) {
        let (zero, end) = (V::zero(), V::splat(bins as f32));
        for i in (0..self.padded(self.side - 1)).step_by(V::LANES) {
            let (right, up) = (V::read(&self.rights[i..]), V::read(&self.ups[i..]));
            let length = right.mul(right).add_product(up, up).sqrt();
            let place = turns(right, up, V::read(&self.tangents[i..])).mul(end);
            // Both comparisons turn NaN into 0.
            let (length, place) = (zero.if_less(length, length, zero), place.if_less(end, place, zero));
            let second = length.mul(place.write_whole(&mut self.first_bins[i..]));
            length.sub(second).write(&mut self.first_shares[i..]);
            second.write(&mut self.second_shares[i..]);
        }
    }

    /// `sums` has `bins + 1` entries for each column of samples, so that a gradient's two bins are adjacent.
    #[inline(always)]
    fn pool<const CELLS: usize>(
        &self,
        weights: &[[f32; CELLS]],
        bins: usize,
        sums: &mut [[f32; CELLS]],
        out: &mut [f32],
    ) {
        sums.as_flattened_mut().fill(0.0);
        let (columns, total) = sums.split_at_mut(weights.len() * (bins + 1));
        for (row, &weight) in weights.iter().enumerate() {
            let (start, side) = (row * self.side, weights.len());
            let first_bins = &self.first_bins[start..][..side];
            let (firsts, seconds) =
                (&self.first_shares[start..][..side], &self.second_shares[start..][..side]);
            for column in 0..side {
                let at = column * (bins + 1) + first_bins[column] as u32 as usize;
                let pair: &mut [_; 2] = (&mut columns[at..at + 2]).try_into().expect("it has two entries");
                *pair = [
                    add_scaled(pair[0], weight, firsts[column]),
                    add_scaled(pair[1], weight, seconds[column]),
                ];
            }
        }
        for cell_column in 0..CELLS {
            total.as_flattened_mut().fill(0.0);
            for (column, weight) in columns.chunks_exact(bins + 1).zip(weights) {
                let weight = weight[cell_column];
                if weight != 0.0 {
                    for (total, &sum) in total.as_flattened_mut().iter_mut().zip(column.as_flattened()) {
                        *total += weight * sum;
                    }
                }
            }
            total[0] = add_scaled(total[0], total[bins], 1.0);
            for cell_row in 0..CELLS {
                let histogram = &mut out[(cell_row * CELLS + cell_column) * bins..][..bins];
                histogram.iter_mut().zip(&*total).for_each(|(bin, total)| *bin = total[cell_row]);
            }
        }
    }
}

#[inline(always)]
fn add_scaled<const N: usize>(mut sums: [f32; N], terms: [f32; N], scale: f32) -> [f32; N] {
    for n in 0..N {
        sums[n] += terms[n] * scale;
    }
    sums
}

/// The direction of a vector in turns, from 0 to 1, given its smaller coordinate's share of the larger.
#[inline(always)]
fn turns<V: Singles>(x: V, y: V, tangent: V) -> V {
    // The arctangent to within 0.05 degrees. It is exact at 0 and 1, so that the octants meet.
    const ODD_TERMS: [f32; 3] = [0.158_327, -0.045_423, 0.012_096];
    let square = tangent.mul(tangent);
    let higher_terms = V::splat(ODD_TERMS[1]).add_product(square, V::splat(ODD_TERMS[2]));
    let angle = tangent.mul(V::splat(ODD_TERMS[0]).add_product(square, higher_terms));
    let angle = x.abs().if_less(y.abs(), V::splat(0.25).sub(angle), angle);
    let angle = x.if_less(V::zero(), V::splat(0.5).sub(angle), angle);
    y.if_less(V::zero(), V::splat(1.0).sub(angle), angle)
}

#[cfg(test)]
mod tests {
    use super::*;

    const POOLING: Pooling = Pooling { weights: &[1.0; 3], cells: 1, bins: 4 };

    fn on_ramp(frame: Frame) -> Vec<f32> {
        let values: Vec<_> = (0..81).map(|i| (i % 9) as f32).collect();
        gradient_histograms(&[Plane { values: &values, columns: 9 }], &[0], &[frame], POOLING).unwrap()
    }

    #[test]
    fn bins_run_anticlockwise_from_the_patch_s_own_axis() {
        assert_eq!(on_ramp([4.0, 4.0, 1.0, 0.0]), [9.0, 0.0, 0.0, 0.0]);
        assert!((on_ramp([4.0, 4.0, 1.0, std::f32::consts::FRAC_PI_2])[1] - 9.0).abs() < 1e-3);
    }

    #[test]
    fn a_frame_that_is_nowhere_has_no_gradients() {
        for wild in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e30, -3e9] {
            for frame in [[wild, 4.0, 1.0, 0.0], [4.0, wild, 1.0, 0.0], [4.0, 4.0, wild, 0.0]] {
                assert_eq!(on_ramp(frame), [0.0; 4]);
            }
        }
    }

    #[test]
    fn planes_and_poolings_out_of_range_are_refused() {
        let describe = |columns, number, pooling| {
            gradient_histograms(&[Plane { values: &[0.0; 4], columns }], &[number], &[[0.0; 4]], pooling)
        };
        assert!(describe(2, 0, POOLING).is_ok());
        assert!([0, 1, 4].into_iter().all(|columns| describe(columns, 0, POOLING).is_err()));
        assert!([-1, 1].into_iter().all(|number| describe(2, number, POOLING).is_err()));
        assert!(describe(2, 0, Pooling { bins: 0, ..POOLING }).is_err());
        assert!(describe(2, 0, Pooling { cells: 0, ..POOLING }).is_err());
        assert!(describe(2, 0, Pooling { weights: &[1.0; MAX_SIDE + 1], ..POOLING }).is_err());
    }
}
