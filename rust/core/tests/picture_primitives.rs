//! The primitives on pictures at every instruction set that this CPU has, against plain loops.
//!
//! The level belongs to the whole process, so this file holds a single test.

use std::f64::consts::TAU;

use knnrs_core::Level;
use knnrs_core::primitives::extrema::{Stack, local_extrema};
use knnrs_core::primitives::patches::{Frame, Plane, Pooling, gradient_histograms};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Lone peaks and pits on a plain, so that each is its own fitted extremum. Some lie on the border.
fn check_extrema([columns, rows, planes]: [usize; 3], heights: &[i8], [dx, dy]: [usize; 2]) {
    const THRESHOLD: f32 = 40.0;
    let (mut values, mut expected) = (vec![0.0; planes * rows * columns], Vec::new());
    for (i, &height) in heights.iter().enumerate().take(values.len()) {
        let (x, y, plane) = (i % columns, i / columns % rows, i / columns / rows);
        if x % 2 == dx && y % 2 == dy && plane % 2 == 1 {
            values[i] = f32::from(height);
            let inner = x > 0 && y > 0 && x + 1 < columns && y + 1 < rows && plane + 1 < planes;
            if inner && values[i].abs() > THRESHOLD {
                expected.push([x as f32, y as f32, plane as f32, values[i], 1.0]);
            }
        }
    }
    let mut sums = vec![0.0; rows * columns];
    (0..values.len()).for_each(|i| sums.push(sums[i] + values[i]));
    for (values, as_differences) in [(&values, false), (&sums, true)] {
        assert_eq!(
            local_extrema(Stack { values, rows, columns, as_differences }, THRESHOLD).unwrap(),
            expected
        );
    }
}

fn bilinear(Plane { values, columns }: Plane, x: f64, y: f64) -> f64 {
    if x <= 0.0 || y <= 0.0 || x >= (columns - 1) as f64 || y >= (values.len() / columns - 1) as f64 {
        return f64::NAN;
    }
    let tent = |distance: f64| (1.0 - distance.abs()).max(0.0);
    let share = |i: usize| tent(x - (i % columns) as f64) * tent(y - (i / columns) as f64);
    (0..values.len()).map(|i| share(i) * f64::from(values[i])).sum()
}

fn check_histograms(plane: Plane, frame: Frame, pooling @ Pooling { weights, cells, bins }: Pooling) {
    let ([x, y, step, angle], side) = (frame.map(f64::from), weights.len() / cells);
    let sample = |column: usize, row: usize| {
        let [u, v] = [column, row].map(|number| step * (number as f64 - side as f64 / 2.0));
        bilinear(plane, x + u * angle.cos() - v * angle.sin(), y + u * angle.sin() + v * angle.cos())
    };
    let mut expected = vec![0.0; cells * cells * bins];
    for (row, column) in (0..side * side).map(|i| (i / side, i % side)) {
        let [a, b, c, d] = [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(u, v)| sample(column + u, row + v));
        let (right, up) = ((b + d - a - c) / 2.0, (a + b - c - d) / 2.0);
        if right.is_nan() {
            continue;
        }
        let place = up.atan2(right).rem_euclid(TAU) / TAU * bins as f64;
        for (cell, histogram) in expected.chunks_mut(bins).enumerate() {
            let weight = weights[row * cells + cell / cells] * weights[column * cells + cell % cells];
            let length = f64::from(weight) * right.hypot(up);
            histogram[place as usize % bins] += length * (1.0 - place.fract());
            histogram[(place as usize + 1) % bins] += length * place.fract();
        }
    }
    let found = gradient_histograms(&[plane], &[0], &[frame], pooling).unwrap();
    for (found, expected) in found.chunks(bins).zip(expected.chunks(bins)) {
        // The arctangent's error moves up to this share of a gradient to the next bin.
        let tolerance = 1e-4 + 1.3e-4 * bins as f64 * expected.iter().sum::<f64>();
        assert!(found.iter().zip(expected).all(|(&a, b)| (f64::from(a) - b).abs() < tolerance));
    }
}

fn at_every_level<S: Strategy>(inputs: S, check: impl Fn(&S::Value)) {
    let config = Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        for level in Level::available() {
            // SAFETY: this is the only test of its process, and its last call has returned.
            unsafe { level.replace_current() };
            check(&input);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn every_level_agrees_with_plain_loops() {
    let stacks = ([1..40usize, 1..8, 1..6], vec(any::<i8>(), 40 * 8 * 6), [0..2usize, 0..2]);
    at_every_level(stacks, |(shape, heights, phase)| check_extrema(*shape, heights, *phase));

    let planes = (2..12usize, 2..12usize, vec(-1.0..1.0f32, 12 * 12));
    let frames = [-1.0..9.0f32, -1.0..9.0, 0.1..1.5, -7.0..7.0];
    let poolings = (1..32usize, 1..5usize, 1..40usize, vec(prop_oneof![Just(0.0), 0.0..1.0f32], 32 * 4));
    at_every_level(
        (planes, frames, poolings),
        |((columns, rows, values), frame, (side, cells, bins, weights))| {
            let plane = Plane { values: &values[..columns * rows], columns: *columns };
            check_histograms(
                plane,
                *frame,
                Pooling { weights: &weights[..side * cells], cells: *cells, bins: *bins },
            );
        },
    );
}
