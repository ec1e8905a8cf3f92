//! The local extrema of a stack of planes, or of their differences, located between the samples.
//!
//! A vector of samples is compared with ten of their neighbours at once, and only the few that pass meet all
//! 26. Newton's method then finds the extremum of the triquadratic that interpolates them. Brown and Lowe
//! stop after its first step, which is less exact on a coarse grid.

use std::array::from_fn;

use crate::simd::{Job, Simd, Singles, Vector, dispatch, vectorized};
use crate::{Result, require};

/// In a cube, the ring around the centre and the two samples right above and below it.
const FIRST_NEIGHBORS: [[usize; 3]; 10] = [
    [0, 0, 1],
    [1, 0, 1],
    [2, 0, 1],
    [0, 1, 1],
    [2, 1, 1],
    [0, 2, 1],
    [1, 2, 1],
    [2, 2, 1],
    [1, 1, 0],
    [1, 1, 2],
];
/// The rows that are scanned at a time. Their differences stay in the cache.
const BAND_ROWS: usize = 24;
/// The second step corrects for the terms that a quadratic lacks.
const NEWTON_STEPS: usize = 2;

/// Row-major planes of one size, one after the other.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    /// Whether it stands for the differences between each plane and the one before.
    pub as_differences: bool,
}

/// The x, y and plane of the fitted extremum, its value, and its isotropy.
///
/// The isotropy is 4 det / trace² of the Hessian within the plane: 1 on a round blob, and 0 on a ridge.
pub type Extremum = [f32; 5];

/// The samples that exceed `threshold` and their 26 neighbours, or lie below `-threshold` and their neighbours.
///
/// They come in the order of the stack, and of equal neighbours the first counts. One whose fitted
/// extremum lies beyond its neighbours is left out, since the fit says nothing there.
pub fn local_extrema(stack: Stack, threshold: f32) -> Result<Vec<Extremum>> {
    require!(threshold >= 0.0, "the threshold must not be negative");
    if stack.rows < 3 || stack.columns < 3 {
        return Ok(Vec::new());
    }
    let Stack { values, rows, columns, as_differences } = stack;
    let planes = values.chunks_exact(rows * columns);
    let (mut band, mut found) = (Vec::new(), vec![Vec::new(); planes.len()]);
    for top in (0..rows - 2).step_by(BAND_ROWS) {
        let span = top * columns..rows.min(top + BAND_ROWS + 2) * columns;
        band.clear();
        for (before, plane) in planes.clone().zip(planes.clone().skip(as_differences.into())) {
            let pairs = plane[span.clone()].iter().zip(&before[span.clone()]);
            match as_differences {
                true => vectorized(
                    #[inline(always)]
                    || band.extend(pairs.map(|(after, before)| after - before)),
                ),
                false => band.extend_from_slice(&plane[span.clone()]),
            }
        }
        dispatch(Scan {
            values: &band,
            top,
            rows: span.len() / columns,
            columns,
            threshold,
            found: &mut found,
        });
    }
    Ok(found.concat())
}

/// One band of every plane, from the row `top` on.
struct Scan<'a> {
    values: &'a [f32],
    top: usize,
    rows: usize,
    columns: usize,
    /// The extrema of each plane.
    found: &'a mut [Vec<Extremum>],
    threshold: f32,
}

impl Job for Scan<'_> {
    type Output = ();

    /// The bands are scanned as one long row, and what is found on a border is dropped afterwards.
    #[inline(always)]
    fn run<S: Simd>(self) {
        let Self { values, top, rows, columns, threshold, found } = self;
        let area = rows * columns;
        let cubes = values.len().saturating_sub(2 * (area + columns + 1));
        let cube_at = |corner: usize| Cube { values: &values[corner..], area, columns };
        let mut first = 0;
        while first < cubes {
            let mut lanes = if first + S::F32::LANES <= cubes {
                // SAFETY: the last of these cubes ends within the stack.
                unsafe { cube_at(first).candidates::<S::F32>(threshold) }
            } else {
                (1 << (cubes - first)) - 1
            };
            while lanes != 0 {
                let corner = first + lanes.trailing_zeros() as usize;
                lanes &= lanes - 1;
                if cube_at(corner).has_extreme_centre(threshold) {
                    let [x, y, plane] =
                        [corner % columns + 1, corner % area / columns + 1, corner / area + 1];
                    if x < columns - 1 && y < rows - 1 {
                        found[plane].extend(cube_at(corner).fit([x, top + y, plane]));
                    }
                }
            }
            first += S::F32::LANES;
        }
    }
}

/// The 3 x 3 x 3 samples that begin at `values[0]`.
struct Cube<'a> {
    values: &'a [f32],
    area: usize,
    columns: usize,
}

impl Cube<'_> {
    /// One bit for each cube, from this one on, whose centre none of [`FIRST_NEIGHBORS`] surpasses.
    ///
    /// # Safety
    /// `V::LANES` cubes must lie within `values`.
    #[inline(always)]
    unsafe fn candidates<V: Singles>(&self, threshold: f32) -> u32 {
        let at = |[x, y, plane]: [usize; 3]| {
            self.values.as_ptr().wrapping_add(plane * self.area + y * self.columns + x)
        };
        let (mut highest, mut lowest) = (V::splat(threshold), V::splat(-threshold));
        for place in FIRST_NEIGHBORS {
            let neighbor = unsafe { V::load(at(place)) };
            (highest, lowest) = (highest.max(neighbor), lowest.min(neighbor));
        }
        let centre = unsafe { V::load(at([1, 1, 1])) };
        highest.at_most(centre) | centre.at_most(lowest)
    }

    #[inline(always)]
    fn row(&self, plane: usize, y: usize) -> [f32; 3] {
        *self.values[plane * self.area + y * self.columns..]
            .first_chunk()
            .expect("the cube is within the stack")
    }

    #[inline(always)]
    fn has_extreme_centre(&self, threshold: f32) -> bool {
        let [left, centre, right] = self.row(1, 1);
        let (sign, height) = (centre.signum(), centre.abs());
        let all = |row: [f32; 3], holds: fn(&f32, &f32) -> bool| {
            holds(&(sign * row[0]), &height)
                & holds(&(sign * row[1]), &height)
                & holds(&(sign * row[2]), &height)
        };
        let earlier = |plane, y| all(self.row(plane, y), f32::lt);
        let later = |plane, y| all(self.row(plane, y), f32::le);
        (earlier(0, 0) & earlier(0, 1) & earlier(0, 2) & later(2, 0) & later(2, 1) & later(2, 2))
            && (earlier(1, 0) & later(1, 2) & (sign * left < height) & (sign * right <= height))
            && height > threshold
    }

    #[inline(always)]
    fn fit(&self, sample: [usize; 3]) -> Option<Extremum> {
        let cube = from_fn(|plane| from_fn(|y| self.row(plane, y)));
        let (mut offset, mut value, mut isotropy) = ([0.0f32; 3], 0.0, 0.0);
        for _ in 0..NEWTON_STEPS {
            let step;
            (step, value, isotropy) = newton_step(derivatives(cube, offset));
            offset = from_fn(|axis| offset[axis] + step[axis]);
            if !offset.iter().all(|offset| offset.abs() < 1.0) {
                return None;
            }
        }
        let [x, y, plane] = from_fn(|axis| sample[axis] as f32 + offset[axis]);
        Some([x, y, plane, value, isotropy])
    }
}

type Grid = [[[f32; 3]; 3]; 3];

/// Entry `[k][j][i]` is the interpolant at this offset, differentiated k times by plane, j by y and i by x.
#[inline(always)]
fn derivatives(cube: Grid, [dx, dy, dz]: [f32; 3]) -> Grid {
    let parabola = |[before, centre, after]: [f32; 3], t: f32| {
        let (slope, curvature) = ((after - before) / 2.0, after + before - 2.0 * centre);
        [centre + t * (slope + t * curvature / 2.0), slope + t * curvature, curvature]
    };
    // Each pass differentiates along the last axis, and moves that axis to the front.
    let pass = |grid: Grid, t: f32| {
        let mut turned = [[[0.0; 3]; 3]; 3];
        for a in 0..3 {
            for b in 0..3 {
                [turned[0][a][b], turned[1][a][b], turned[2][a][b]] = parabola(grid[a][b], t);
            }
        }
        turned
    };
    pass(pass(pass(cube, dx), dy), dz)
}

/// The step to the extremum of the quadratic with these derivatives, its value there, and its isotropy.
#[inline(always)]
fn newton_step(d: Grid) -> ([f32; 3], f32, f32) {
    let (gx, gy, gz) = (d[0][0][1], d[0][1][0], d[1][0][0]);
    let (xx, yy, zz) = (d[0][0][2], d[0][2][0], d[2][0][0]);
    let (xy, xz, yz) = (d[0][1][1], d[1][0][1], d[1][1][0]);
    // The Hessian is inverted by its cofactors.
    let (cxx, cyy, czz) = (yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy);
    let (cxy, cxz, cyz) = (xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz);
    let scale = -1.0 / (xx * cxx + xy * cxy + xz * cxz);
    let dx = scale * (cxx * gx + cxy * gy + cxz * gz);
    let dy = scale * (cxy * gx + cyy * gy + cyz * gz);
    let dz = scale * (cxz * gx + cyz * gy + czz * gz);
    ([dx, dy, dz], d[0][0][0] + (gx * dx + gy * dy + gz * dz) / 2.0, 4.0 * czz / (xx + yy).powi(2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paraboloid_is_located_exactly() {
        let at = |i: usize| ((i % 7) as f32 - 3.3, (i / 7 % 5) as f32 - 1.8, (i / 35) as f32 - 1.25);
        let values: Vec<_> =
            (0..3 * 35).map(at).map(|(x, y, z)| x * x + 3.0 * y * y + z * z + x * z - 9.0).collect();
        let found = local_extrema(Stack { values: &values, rows: 5, columns: 7, as_differences: false }, 8.0)
            .unwrap();
        assert_eq!(found.len(), 1);
        for (found, expected) in found[0].into_iter().zip([3.3, 1.8, 1.25, -9.0, 0.75]) {
            assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
        }
    }

    #[test]
    fn of_two_equal_neighbours_one_counts() {
        let mut values = [0.0; 36];
        values[17..19].fill(1.0);
        let found = local_extrema(Stack { values: &values, rows: 3, columns: 4, as_differences: false }, 0.0)
            .unwrap();
        assert_eq!(found.iter().map(|extremum| extremum[0]).collect::<Vec<_>>(), [1.5]);
    }
}
