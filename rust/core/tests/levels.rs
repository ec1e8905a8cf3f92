//! Every instruction set that this CPU has, against plain loops.
//!
//! The level belongs to the whole process, so this file holds a single test.

use knnrs_core::index::{Index, Parameters, Selection};
use knnrs_core::pairwise::pairwise;
use knnrs_core::search::{Hit, Hits, knn};
use knnrs_core::sets::set_distances;
use knnrs_core::{Dtype, Level, Matrix, Metric, Rows};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand::{RngExt, SeedableRng};

fn naive(metric: Metric, a: &[f64], b: &[f64]) -> f64 {
    let sum = |term: fn(f64, f64) -> f64| a.iter().zip(b).map(|(&a, &b)| term(a, b)).sum::<f64>();
    let differing = || sum(|a, b| (a as u8 ^ b as u8).count_ones().into());
    match metric {
        Metric::Euclidean => sum(|a, b| (a - b).powi(2)).sqrt(),
        Metric::Sqeuclidean => sum(|a, b| (a - b).powi(2)),
        Metric::Cosine => 1.0 - sum(|a, b| a * b) / (sum(|a, _| a * a) * sum(|_, b| b * b)).sqrt(),
        Metric::Correlation => {
            let centred = |row: &[f64]| {
                let mean = row.iter().sum::<f64>() / row.len() as f64;
                row.iter().map(|value| value - mean).collect::<Vec<_>>()
            };
            naive(Metric::Cosine, &centred(a), &centred(b))
        }
        Metric::Jaccard => differing() / sum(|a, b| (a as u8 | b as u8).count_ones().into()).max(1.0),
        Metric::Manhattan => sum(|a, b| (a - b).abs()),
        Metric::InnerProduct => -sum(|a, b| a * b),
        Metric::Hamming => differing(),
        Metric::SphericalHamming => differing() / (sum(|a, b| (a as u8 & b as u8).count_ones().into()) + 0.1),
    }
}

fn naive_matrix(metric: Metric, x: Rows, y: Rows) -> Vec<Vec<f64>> {
    let [x, y] = [x, y].map(|rows| rows.converted(Dtype::F64).unwrap());
    let (x, y) = (x.rows(), y.rows());
    (0..x.len)
        .map(|a| (0..y.len).map(|b| naive(metric, x.row(a).values(), y.row(b).values())).collect())
        .collect()
}

fn random_rows(dtype: Dtype, len: usize, width: usize, seed: u64) -> Matrix {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    // Bytes reach past both ends, so that 0 and 255 are common. Column 0 keeps rows from being zero.
    let range = match dtype {
        Dtype::U8 => -40.0..300.0,
        Dtype::I8 => -170.0..170.0,
        Dtype::F16 | Dtype::F32 | Dtype::F64 => -3.0..5.0,
    };
    let mut values: Vec<f64> = (0..len * width).map(|_| random.random_range(range.clone())).collect();
    values.iter_mut().step_by(width).for_each(|first| *first = first.abs() + 1.0);
    Rows::new(&values, width).converted(dtype).unwrap()
}

fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs().max(1.0), "{found} is not {expected}");
}

fn assert_nearest(metric: Metric, hits: &Hits, matrix: &[Vec<f64>], k: usize) {
    let tolerance = if metric.counts_bits() { 2e-7 } else { 1e-12 };
    for (list, distances) in hits.lists().zip(matrix) {
        let mut sorted = distances.clone();
        sorted.sort_by(f64::total_cmp);
        assert_eq!(list.len(), k.min(sorted.len()));
        assert!(list.is_sorted_by(|a: &Hit, b: &Hit| (a.score, a.id) < (b.score, b.id)));
        for (hit, expected) in list.iter().zip(sorted) {
            assert_close(metric.distance(hit.score), expected, tolerance);
            assert_close(distances[hit.id as usize], expected, tolerance);
        }
    }
}

fn check(metric: Metric, queries: Rows, rows: Rows, matrix: &[Vec<f64>], k: usize) {
    let mut found = vec![0.0f64; queries.len * rows.len];
    pairwise(metric, queries, rows, &mut found).unwrap();
    let tolerance = if rows.dtype == Dtype::F64 { 1e-12 } else { 1e-4 };
    found.iter().zip(matrix.concat()).for_each(|(&found, expected)| assert_close(found, expected, tolerance));

    let mut verify = |hits: Hits| {
        assert_eq!(hits.queries(), queries.len);
        assert_nearest(metric, &hits, matrix, k);
        Ok(())
    };
    knn(metric, rows, Some(queries), k, &mut verify).unwrap();
    let sash = r#""sash", "parents": 4, "children": 16, "refine": false, "pattern": "uniform""#;
    for kind in [r#""exact""#, r#""ivf""#, sash].into_iter().take(if rows.len < 200 { 3 } else { 2 }) {
        let parameters = format!(r#"{{"kind": {kind}, "metric": "{}", "seed": 0}}"#, metric.name());
        let index = Index::new(Parameters::from_json(&parameters).unwrap(), rows, None, None).unwrap();
        index.request(k, Some(rows.len), Selection::default()).unwrap().search(queries, &mut verify).unwrap();
    }

    if metric == Metric::Euclidean {
        let lowest = |distances: &mut dyn Iterator<Item = f64>| distances.fold(f64::INFINITY, f64::min);
        let forth: f64 = matrix.iter().map(|line| lowest(&mut line.iter().copied())).sum();
        let back: f64 = (0..rows.len).map(|row| lowest(&mut matrix.iter().map(|line| line[row]))).sum();
        let mut found = [0.0];
        set_distances(&[queries], Some(&[rows]), &mut found).unwrap();
        assert_close(found[0], (forth * back / (queries.len * rows.len) as f64).sqrt(), tolerance);
    }
}

#[test]
fn every_level_agrees_with_plain_loops() {
    let widths = prop::sample::select(&[1, 2, 3, 4, 8, 9, 16, 32, 33, 64, 128, 130, 200]);
    let shapes = (
        1..20usize,
        prop_oneof![1..200usize, 500..1200usize],
        widths,
        prop_oneof![Just(1), 2..40usize],
        any::<u64>(),
    );
    for (seed, &metric) in (0..).zip(Metric::ALL) {
        for dtype in Dtype::ALL.into_iter().filter(|&dtype| dtype == Dtype::U8 || !metric.counts_bits()) {
            let config = Config {
                cases: if metric == Metric::Hamming { 60 } else { 12 },
                rng_seed: RngSeed::Fixed(seed),
                failure_persistence: None,
                ..Config::default()
            };
            let outcome = TestRunner::new(config).run(&shapes, |(queries, rows, width, k, seed)| {
                // Narrow rows are often constant, and then have no correlation.
                let width = if metric == Metric::Correlation { width.max(16) } else { width };
                let (mut queries, rows) =
                    (random_rows(dtype, queries, width, seed), random_rows(dtype, rows, width, !seed));
                // Even bytes have a step of their own.
                if dtype == Dtype::U8 && seed % 3 == 0 {
                    queries
                        .values_mut::<u8>()
                        .unwrap()
                        .iter_mut()
                        .for_each(|byte| *byte = (*byte & !1).max(2));
                }
                let matrix = naive_matrix(metric, queries.rows(), rows.rows());
                for level in Level::available() {
                    println!("{} {} {}", level.name(), metric.name(), dtype.name());
                    // SAFETY: this is the only test of its process, and its last call has returned.
                    unsafe { level.replace_current() };
                    check(metric, queries.rows(), rows.rows(), &matrix, k);
                }
                Ok(())
            });
            outcome.unwrap();
        }
    }
}
