//! The nearest of a few short rows, where each query names the group of rows that it may choose from.
//!
//! Groups are too small to fill a tile, so this is a loop of its own. A row is padded to 16 unsigned
//! bytes, whose sum of absolute differences takes one or two instructions.

use crate::simd::sum_abs_diff;
use crate::{Result, require};

const MAX_WIDTH: usize = 16;
const MAX_GROUP_SIZE: usize = 1 << 16;

/// For each query, the number of the nearest row, by Manhattan distance, within its group.
///
/// Group `g` is rows `g * group_size..(g + 1) * group_size`. Of equally near rows, the first wins.
pub fn nearest_in_groups(
    rows: &[i8],
    width: usize,
    group_size: usize,
    queries: &[i8],
    groups: &[i64],
) -> Result<Vec<i64>> {
    require!((1..=MAX_WIDTH).contains(&width), "rows must have 1 to {MAX_WIDTH} columns, not {width}");
    require!((1..=MAX_GROUP_SIZE).contains(&group_size), "a group must have 1 to {MAX_GROUP_SIZE} rows");
    require!(queries.len() == groups.len() * width, "each query must have {width} columns and one group");
    let group_count = rows.len() / (width * group_size);
    require!(groups.iter().all(|&group| (group as usize) < group_count), "there are {group_count} groups");

    let rows: Vec<_> = padded(rows, width).collect();
    let nearest = padded(queries, width).zip(groups).map(|(query, &group)| {
        let first = group as usize * group_size;
        (first + nearest(&rows[first..first + group_size], &query)) as i64
    });
    Ok(nearest.collect())
}

fn nearest(rows: &[[u8; MAX_WIDTH]], query: &[u8; MAX_WIDTH]) -> usize {
    // With the position below the distance in one integer, the minimum needs no branch.
    let mut best = u32::MAX;
    for (position, row) in rows.iter().enumerate() {
        best = best.min(sum_abs_diff(row, query) << 16 | position as u32);
    }
    (best & 0xffff) as usize
}

/// The rows with 128 added to each value, which keeps their differences, and zeros after them.
fn padded(values: &[i8], width: usize) -> impl Iterator<Item = [u8; MAX_WIDTH]> {
    let keep: [u8; MAX_WIDTH] = std::array::from_fn(|column| if column < width { 0xff } else { 0 });
    (0..values.len() / width).map(move |row| {
        let rest = &values[row * width..];
        let window = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut last = [0; MAX_WIDTH];
            last[..rest.len()].copy_from_slice(rest);
            last
        });
        std::array::from_fn(|column| (window[column] as u8 ^ 0x80) & keep[column])
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn finds_the_first_nearest_row_of_the_group(
            width in 1..=MAX_WIDTH,
            size in 1..10usize,
            groups in vec(0..3i64, 0..10),
            values in vec(prop_oneof![-1..=1i8, any::<i8>()], 40 * MAX_WIDTH),
        ) {
            let (rows, rest) = values.split_at(3 * size * width);
            let queries = &rest[..groups.len() * width];
            let expected = queries.chunks(width).zip(&groups).map(|(query, &group)| {
                let distance = |&row: &i64| -> u32 {
                    rows[row as usize * width..].iter().zip(query).map(|(a, &b)| u32::from(a.abs_diff(b))).sum()
                };
                (group * size as i64..).take(size).min_by_key(distance).unwrap()
            });
            let found = nearest_in_groups(rows, width, size, queries, &groups).unwrap();
            prop_assert_eq!(found, expected.collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_group_that_does_not_exist_is_refused() {
        assert!(nearest_in_groups(&[1, 2], 1, 2, &[0], &[1]).is_err());
        assert!(nearest_in_groups(&[1, 2], 1, 2, &[0], &[-1]).is_err());
    }
}
