//! Saved indexes that were changed, with their checksums made to match, never crash the reader.

mod exercise;

use exercise::exercise;
use knnrs_core::Rows;
use knnrs_core::index::{Index, Parameters};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const HEADER_START: usize = 20;
const KINDS: [&str; 5] = [
    r#""exact""#,
    r#""ivf", "cells": 4"#,
    r#""hashed", "bits": 16, "cells": 3"#,
    r#""sash", "parents": 2, "children": 6, "refine": true, "pattern": "geometric""#,
    r#""sash", "parents": 2, "children": 6, "refine": false, "pattern": "geometric""#,
];

/// Small enough for its data to have one checksum.
fn saved(kind: &str, in_floats: bool) -> Vec<u8> {
    let values: Vec<u8> = (0..40 * 6u32).map(|nth| (nth * nth % 251) as u8).collect();
    let rows = Rows::new(&values, 6)
        .converted(if in_floats { knnrs_core::Dtype::F32 } else { knnrs_core::Dtype::U8 })
        .unwrap();
    let parameters =
        Parameters::from_json(&format!(r#"{{"kind": {kind}, "metric": "euclidean", "seed": 0}}"#)).unwrap();
    let mut index = Index::new(parameters, rows.rows(), None, None).unwrap();
    index.add(rows.rows().slice(0..2), Some(&[90, 70]), false).unwrap();
    index.remove(&[3]).unwrap();
    let mut bytes = Vec::new();
    index.writer().write(&mut bytes).unwrap();
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn forged_files_give_errors_or_answers(
        kind in prop::sample::select(&KINDS),
        in_floats: bool,
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = saved(kind, in_floats);
        prop_assert!(exercise(&bytes).is_ok());
        let data_start = HEADER_START + u32::from_le_bytes(bytes[12..16].try_into().unwrap()) as usize;
        let data_end = bytes.len() - 4;
        let digits = (HEADER_START..data_start).filter(|&at| bytes[at].is_ascii_digit());
        let places: Vec<usize> = digits.flat_map(|at| [at; 16]).chain(data_start..data_end).collect();
        for (place, value) in changes {
            let at = *place.get(&places);
            bytes[at] = if at < data_start { b'0' + value % 10 } else { value };
        }
        let [header, data] = [HEADER_START..data_start, data_start..data_end].map(|part| crc32fast::hash(&bytes[part]));
        bytes[16..HEADER_START].copy_from_slice(&header.to_le_bytes());
        bytes[data_end..].copy_from_slice(&data.to_le_bytes());
        let _ = exercise(&bytes);
    }
}
