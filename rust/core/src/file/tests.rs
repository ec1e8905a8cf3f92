use proptest::prelude::*;

use super::{Reader, Writer};
use crate::{Error, Result};

fn written(small: &[u8], large: &[u32]) -> Vec<u8> {
    let mut writer = Writer::new("test");
    writer.meta("answer", &42);
    writer.array("small", small);
    writer.array("large", large);
    let mut bytes = Vec::new();
    writer.write(&mut bytes).unwrap();
    bytes
}

fn read(bytes: &[u8]) -> Result<(i32, Vec<u8>, Vec<u32>)> {
    let reader = Reader::from_bytes(bytes, "test")?;
    Ok((reader.meta("answer")?, reader.array("small")?.to_vec(), reader.array("large")?.to_vec()))
}

proptest! {
    #![proptest_config(crate::testing::seeded(64))]

    #[test]
    fn files_read_back_whole_or_not_at_all(small: Vec<u8>, len in 1..20_000u32, at: prop::sample::Index, flip in 1..=255u8) {
        let large: Vec<u32> = (0..len).collect();
        let mut bytes = written(&small, &large);
        prop_assert_eq!(read(&bytes).unwrap(), (42, small, large));
        let at = at.index(bytes.len());
        let is_cut_short = matches!(read(&bytes[..at]), Err(Error::Truncated { .. }));
        prop_assert!(is_cut_short);
        bytes[at] ^= flip;
        prop_assert!(read(&bytes).is_err());
    }
}

#[test]
fn a_later_version_and_another_kind_are_told_apart_from_damage() {
    let mut bytes = written(&[1], &[2]);
    assert!(matches!(Reader::from_bytes(&bytes, "other"), Err(Error::WrongKind { .. })));
    bytes[8] += 1;
    assert!(matches!(read(&bytes), Err(Error::NewerVersion { found: 2, supported: 1 })));
}
