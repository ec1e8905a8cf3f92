//! Means of boxes over integral images (summed-area tables).
//!
//! The same pattern of boxes is laid over many grids. Neighbouring boxes share corners, so each
//! crossing of a grid is looked up once. Several grids go side by side, one to a lane, which leaves
//! plain loops for the compiler to vectorise.

use crate::simd::vectorized;
use crate::{Result, require};

const LANES: usize = 64;

/// Row-major planes, each entry the sum of the pixels above and to the left of it.
#[derive(Clone, Copy)]
pub struct Integrals<'a> {
    pub sums: &'a [f64],
    pub rows: usize,
    pub columns: usize,
}

/// The lines of `count` grids: line `i` of grid `g` lies at pixel `xs[i * count + g]`, and so for `ys`.
#[derive(Clone, Copy)]
pub struct Grids<'a> {
    pub xs: &'a [i32],
    pub ys: &'a [i32],
    pub count: usize,
}

/// The mean of every box on every grid, laid out as (plane, box, grid).
///
/// A box is the numbers of its left, top, right and bottom lines. An empty box has the mean NaN.
pub fn box_means(integrals: Integrals, grids: Grids, boxes: &[[i32; 4]]) -> Result<Vec<f32>> {
    let Integrals { sums, rows, columns } = integrals;
    let count = grids.count;
    if sums.is_empty() || boxes.is_empty() || count == 0 {
        return Ok(Vec::new());
    }
    let (across, down) = (grids.xs.len() / count, grids.ys.len() / count);
    require!(all_below(grids.xs, columns) && all_below(grids.ys, rows), "a line lies outside the image");
    let on_grid = |&[l, t, r, b]: &[i32; 4]| all_below(&[l, r], across) && all_below(&[t, b], down);
    require!(boxes.iter().all(on_grid), "a box names a line that the grids do not have");
    Ok(vectorized(
        #[inline(always)]
        || means_side_by_side(integrals, grids, boxes),
    ))
}

#[inline(always)]
fn means_side_by_side(integrals: Integrals, grids: Grids, boxes: &[[i32; 4]]) -> Vec<f32> {
    let (Integrals { sums, rows, columns }, count) = (integrals, grids.count);
    let (across, down, planes) =
        (grids.xs.len() / count, grids.ys.len() / count, sums.len() / (rows * columns));
    let mut means = vec![0.0; planes * boxes.len() * count];
    let mut crossings = vec![[0.0; LANES]; down * across * planes];
    let mut shares = [0.0; LANES];
    for first in (0..count).step_by(LANES) {
        let lanes = LANES.min(count - first);
        let xs = |line: usize| &grids.xs[line * count + first..][..lanes];
        let ys = |line: usize| &grids.ys[line * count + first..][..lanes];
        for (number, crossing) in crossings.chunks_exact_mut(planes).enumerate() {
            let mut pixels = [0; LANES];
            for ((pixel, &x), &y) in pixels.iter_mut().zip(xs(number % across)).zip(ys(number / across)) {
                *pixel = y as usize * columns + x as usize;
            }
            for (plane, crossing) in sums.chunks_exact(rows * columns).zip(crossing) {
                for (sum, &pixel) in crossing.iter_mut().zip(&pixels[..lanes]) {
                    *sum = plane[pixel];
                }
            }
        }
        for (number, lines) in boxes.iter().enumerate() {
            let [left, top, right, bottom] = lines.map(|line| line as usize);
            let (x0, y0, x1, y1) = (xs(left), ys(top), xs(right), ys(bottom));
            for lane in 0..lanes {
                shares[lane] = 1.0 / (f64::from(x1[lane] - x0[lane]) * f64::from(y1[lane] - y0[lane]));
            }
            for plane in 0..planes {
                let at = |x: usize, y: usize| &crossings[(y * across + x) * planes + plane];
                let (a, b, c, d) = (at(left, top), at(right, top), at(left, bottom), at(right, bottom));
                let out = &mut means[(plane * boxes.len() + number) * count + first..][..lanes];
                for lane in 0..lanes {
                    out[lane] = (((d[lane] - c[lane]) - (b[lane] - a[lane])) * shares[lane]) as f32;
                }
            }
        }
    }
    means
}

fn all_below(values: &[i32], limit: usize) -> bool {
    values.iter().fold(true, |all, &value| all & ((value as usize) < limit))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const HEIGHT: i32 = 6;
    const WIDTH: i32 = 9;

    fn sum(pixels: &[u8], [left, top, right, bottom]: [i32; 4]) -> f64 {
        let inside = (top..bottom).flat_map(|y| (left..right).map(move |x| (y * WIDTH + x) as usize));
        inside.map(|at| f64::from(pixels[at])).sum()
    }

    fn integrals(sums: &[f64]) -> Integrals<'_> {
        Integrals { sums, rows: HEIGHT as usize + 1, columns: WIDTH as usize + 1 }
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn means_equal_those_of_the_pixels(
            planes in vec(vec(any::<u8>(), (HEIGHT * WIDTH) as usize), 1..4),
            lines in vec((0..3, 3..6, 6..=WIDTH, 0..3, 3..=HEIGHT), 1..2 * LANES + 10),
        ) {
            let corners = || (0..=HEIGHT).flat_map(|y| (0..=WIDTH).map(move |x| [0, 0, x, y]));
            let sums: Vec<_> = planes.iter().flat_map(|plane| corners().map(|to| sum(plane, to))).collect();
            let xs: Vec<_> = (0..3).flat_map(|i| lines.iter().map(move |l| [l.0, l.1, l.2][i])).collect();
            let ys: Vec<_> = (0..2).flat_map(|i| lines.iter().map(move |l| [l.3, l.4][i])).collect();
            let grids = Grids { xs: &xs, ys: &ys, count: lines.len() };
            let boxes = [[0, 0, 2, 1], [1, 0, 2, 1]];

            let mut means = box_means(integrals(&sums), grids, &boxes).unwrap().into_iter();
            for plane in &planes {
                for first_line in 0..2 {
                    for &(x0, x1, right, top, bottom) in &lines {
                        let left = [x0, x1][first_line];
                        let area = f64::from((right - left) * (bottom - top));
                        let expected = sum(plane, [left, top, right, bottom]) / area;
                        prop_assert!((f64::from(means.next().unwrap()) - expected).abs() < 1e-4);
                    }
                }
            }
            prop_assert_eq!(means.next(), None);
        }
    }

    #[test]
    fn lines_and_boxes_out_of_range_are_refused() {
        let sums = [0.0; ((HEIGHT + 1) * (WIDTH + 1)) as usize];
        let means = |xs, lines| box_means(integrals(&sums), Grids { xs, ys: &[0, 1], count: 1 }, &[lines]);
        assert!(means(&[0, WIDTH], [0, 0, 1, 1]).is_ok());
        assert!(means(&[0, WIDTH + 1], [0, 0, 1, 1]).is_err());
        assert!(means(&[-1, 1], [0, 0, 1, 1]).is_err());
        assert!(means(&[0, 1], [0, 0, 2, 1]).is_err());
    }
}
