//! The invariants of the two structures.

use proptest::prelude::*;
use rand::RngExt;

use super::graph::Graph;
use super::hierarchy::{Hierarchy, level_ends};
use super::space::Space;
use crate::search::Table;
use crate::{Metric, Rows, random};

const WIDTH: usize = 6;

/// With few `values`, many rows are equal.
fn bytes(len: usize, values: u8, seed: u64) -> Vec<u8> {
    let mut random = random::generator(seed);
    (0..len * WIDTH).map(|_| random.random_range(0..values)).collect()
}

fn space(bytes: &[u8]) -> Space<'_> {
    Space::of(Table::of_rows(Metric::Euclidean, Rows::new(bytes, WIDTH), 255.0))
}

fn is_distinct(nodes: &[u32]) -> bool {
    nodes.iter().enumerate().all(|(nth, node)| !nodes[..nth].contains(node))
}

proptest! {
    #![proptest_config(crate::testing::seeded(40))]

    #[test]
    fn levels_halve_up_to_one_root(len in 1..100_000usize) {
        let ends = level_ends(len);
        prop_assert_eq!((ends[0], ends[ends.len() - 1]), (1, len));
        prop_assert!(ends.windows(2).all(|pair| pair[0] == pair[1] / 2));
    }

    #[test]
    fn every_node_has_parents_on_the_level_above_within_the_limits(
        len in 1..700usize, values in prop::sample::select(&[1u8, 2, 255]), parents in 1..6usize, children in 3..20usize, seed: u64,
    ) {
        let rows = bytes(len, values, seed);
        let hierarchy = Hierarchy::build(space(&rows), parents, children).unwrap();
        let ends = level_ends(len);
        let level = |node: u32| ends.partition_point(|&end| end <= node as usize);
        let mut parent_counts = vec![0; len];
        for node in 0..len as u32 {
            let child_list = hierarchy.children_of(node);
            prop_assert!(child_list.len() <= children && is_distinct(child_list));
            prop_assert!(child_list.iter().all(|&child| level(child) == level(node) + 1));
            child_list.iter().for_each(|&child| parent_counts[child as usize] += 1);
        }
        prop_assert!(parent_counts[1..].iter().all(|count| (1..=parents).contains(count)));
    }

    #[test]
    fn with_room_for_all_each_node_is_a_child_of_its_nearest_candidate(len in 2..200usize, seed: u64) {
        let rows = bytes(len, 255, seed);
        let hierarchy = Hierarchy::build(space(&rows), 100, 200).unwrap();
        let squared_l2 = |a: usize, b: usize| -> i32 {
            (0..WIDTH).map(|column| (i32::from(rows[a * WIDTH + column]) - i32::from(rows[b * WIDTH + column])).pow(2)).sum()
        };
        let ends = level_ends(len);
        for (start, next) in std::iter::once(0).chain(ends.iter().copied()).zip(ends.windows(2)) {
            for node in next[0]..next[1] {
                let nearest = (start..next[0]).min_by_key(|&parent| squared_l2(node, parent)).unwrap();
                prop_assert!(hierarchy.children_of(nearest as u32).contains(&(node as u32)));
            }
        }
    }

    #[test]
    fn links_are_distinct_and_lead_to_every_row(len in 2..700usize, seed: u64) {
        let (rows, insertion_order, mut graph) = (bytes(len, 255, seed), random::shuffled(len, seed), Graph::default());
        graph.insert(space(&rows), &insertion_order, |_, _| vec![insertion_order[0]]).unwrap();
        let (mut reached, mut pending) = (vec![false; len], vec![insertion_order[0]]);
        while let Some(node) = pending.pop() {
            let links = graph.links()[node as usize].nodes();
            prop_assert!(is_distinct(links) && !links.contains(&node));
            if !std::mem::replace(&mut reached[node as usize], true) {
                pending.extend(links);
            }
        }
        prop_assert!(reached.iter().all(|&reached| reached));
    }
}
