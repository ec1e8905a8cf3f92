//! The levels of a SASH (Houle and Sakuma).
//!
//! Nodes are shuffled rows. The last half of them is the bottom level, the last half of the rest the level
//! above, and so on up to node 0, the root. A descent keeps, on each level, the nearest among the children of
//! the nodes kept on the level above. Each node requests the nearest parents that a descent finds, and each
//! parent accepts the nearest requests. A node that no parent accepts is an orphan: it descends again, twice
//! as wide each time, until it finds a parent with room.

use super::space::{Space, keep_lowest};
use super::visited::{Visited, Walker};
use crate::buffer::Buffer;
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::scan::DistanceComputer;
use crate::search::{Cells, Entry, entry, entry_key};
use crate::{Result, parallel};

/// An orphan widens its descent this many times, and then takes any parent with room. Only rows that crowd
/// round a few others get that far, and for them each further widening would cost as much as all before.
const WIDENINGS: u32 = 5;

#[derive(Default)]
pub struct Hierarchy {
    /// The children of node `n` are `children[offsets[n]..offsets[n + 1]]`. Bottom nodes have no entry.
    offsets: Buffer<u32>,
    children: Buffer<u32>,
    pub len: usize,
}

/// Where each level ends, from the root down.
pub fn level_ends(len: usize) -> Vec<usize> {
    (0..=len.ilog2()).rev().map(|halvings| len >> halvings).collect()
}

impl Hierarchy {
    /// Over all rows of `space`, each row being the node of its position.
    pub fn build(space: Space, parents: usize, children: usize) -> Result<Self> {
        let mut hierarchy = Self { offsets: Buffer::zeroed(1)?, children: Buffer::default(), len: 1 };
        let mut upper = 0..1;
        for end in level_ends(space.rows.len).into_iter().skip(1) {
            let child_lists = hierarchy.child_lists(space, upper.clone(), end, parents, children)?;
            for child_list in child_lists {
                hierarchy.children.extend(&child_list)?;
                let end = u32::try_from(hierarchy.children.len());
                hierarchy
                    .offsets
                    .extend(&[end.map_err(|_| crate::Error::Invalid("too many links for a SASH".into()))?])?;
            }
            (upper, hierarchy.len) = (upper.end..end, end);
        }
        Ok(hierarchy)
    }

    /// The children of each node of the `upper` level, nearest first, among the nodes from there up to `end`.
    fn child_lists(
        &self,
        space: Space,
        upper: std::ops::Range<usize>,
        end: usize,
        parents: usize,
        most: usize,
    ) -> Result<Vec<Vec<u32>>> {
        let nodes: Vec<u32> = (upper.end as u32..end as u32).collect();
        let candidates = self.candidates(space, &nodes, parents)?;
        let requests: Vec<(u32, Entry)> = (nodes.iter().zip(&candidates))
            .flat_map(|(&node, found)| {
                found.iter().map(move |&parent| (parent as u32, entry(entry_key(parent), node)))
            })
            .collect();
        let parent_of: Vec<u32> = requests.iter().map(|&(parent, _)| parent - upper.start as u32).collect();
        let (offsets, order) = Cells::sort(&parent_of, upper.len());
        let accept = |span: &[u32]| {
            let mut requesters: Vec<Entry> =
                (span[0]..span[1]).map(|n| requests[order[n as usize] as usize].1).collect();
            requesters.sort_unstable();
            requesters.iter().take(most).map(|&requester| requester as u32).collect()
        };
        let mut child_lists: Vec<Vec<u32>> = offsets.windows(2).map(accept).collect();

        let mut parent_counts = vec![0u32; nodes.len()];
        child_lists.iter().flatten().for_each(|&child| parent_counts[child as usize - upper.end] += 1);
        let mut orphans: Vec<u32> =
            nodes.into_iter().filter(|&node| parent_counts[node as usize - upper.end] == 0).collect();
        for widening in 1..=WIDENINGS {
            let mut candidates = self.candidates(space, &orphans, parents << widening)?.into_iter();
            orphans.retain(|&orphan| {
                let found = candidates.next().unwrap_or_default();
                let mut nearest_first = found.iter().map(|&parent| parent as u32 as usize - upper.start);
                let with_room = nearest_first.find(|&parent| child_lists[parent].len() < most);
                with_room.map(|parent| child_lists[parent].push(orphan)).is_none()
            });
        }
        place_anywhere(&mut child_lists, orphans, most, |child| {
            let count = &mut parent_counts[child as usize - upper.end];
            (*count > 1).then(|| *count -= 1).is_some()
        });
        Ok(child_lists)
    }

    /// For each of `nodes`, the `width` nearest nodes of the last level that a descent finds, nearest first.
    fn candidates(&self, space: Space, nodes: &[u32], width: usize) -> Result<Vec<Vec<Entry>>> {
        let last_level = self.len.ilog2() as usize;
        let descend = |&node: &u32| {
            let mut found = Vec::new();
            // Each node breaks ties its own way, or equal rows would all choose the same parents.
            let salt = node.wrapping_mul(0x9e37_79b9).rotate_left(16);
            self.descend(space, &space.computer(node), salt, |level, seen| {
                keep_lowest(seen, width);
                if level == last_level {
                    seen.sort_unstable();
                    found = seen.iter().map(|salted| salted ^ Entry::from(salt)).collect();
                }
            });
            found
        };
        let task_len = (1024 / width).max(1);
        Ok(parallel::map(nodes.chunks(task_len), |nodes| Ok(nodes.iter().map(descend).collect::<Vec<_>>()))?
            .concat())
    }

    /// Descends from the root. On each level `keep` cuts the entries seen down to those whose children are
    /// next. Their nodes are xored with `salt`.
    pub fn descend(
        &self,
        space: Space,
        computer: &DistanceComputer,
        salt: u32,
        mut keep: impl FnMut(usize, &mut Vec<Entry>),
    ) {
        let (offsets, children): (&[u32], &[u32]) = (&self.offsets, &self.children);
        let mut seen = Vec::with_capacity(64);
        Visited::with(Walker::Descent, self.len, |visited| {
            visited.extend(&[0]);
            for level in 0..=self.len.ilog2() as usize {
                seen.clear();
                if space.rows.bytes().len() > 1 << 20 {
                    space.fetch(visited.nodes());
                }
                space.measure(computer, visited.nodes(), &mut seen);
                seen.iter_mut().for_each(|entry| *entry ^= Entry::from(salt));
                keep(level, &mut seen);
                visited.clear();
                for span in seen
                    .iter()
                    .filter_map(|&kept| offsets.get((kept as u32 ^ salt) as usize..)?.first_chunk::<2>())
                {
                    visited.extend(&children[span[0] as usize..span[1] as usize]);
                }
            }
        });
    }

    pub fn children_of(&self, node: u32) -> &[u32] {
        let span = self.offsets.get(node as usize..).and_then(<[u32]>::first_chunk);
        span.map_or(&[], |&[start, end]| &self.children[start as usize..end as usize])
    }

    pub fn save<'a>(&'a self, file: &mut Writer<'a>) {
        file.meta("nodes", &self.len);
        file.array("child offsets", &self.offsets);
        file.array("children", &self.children);
    }

    pub fn load(file: &Reader, most_nodes: usize) -> Result<Self> {
        let (offsets, children) = (file.array::<u32>("child offsets")?, file.array::<u32>("children")?);
        let hierarchy = Self { offsets, children, len: file.meta("nodes")? };
        Cells::check(&hierarchy.offsets, hierarchy.children.len())?;
        intact((1..=most_nodes).contains(&hierarchy.len), "its levels do not match its rows")?;
        let ends = level_ends(hierarchy.len);
        let levels = std::iter::once(0).chain(ends.iter().copied()).zip(ends.windows(2));
        let mut linked =
            levels.flat_map(|(start, next)| (start..next[0]).map(move |node| (node, next[0]..next[1])));
        let in_order = linked.all(|(node, below)| {
            hierarchy.children_of(node as u32).iter().all(|&c| below.contains(&(c as usize)))
        });
        intact(in_order && hierarchy.offsets.len() == hierarchy.len / 2 + 1, "a link leads out of its level")
            .map(|()| hierarchy)
    }
}

/// Gives each orphan a parent with room, or else the place of a child that `can_leave` for another parent.
fn place_anywhere(
    child_lists: &mut [Vec<u32>],
    mut orphans: Vec<u32>,
    most: usize,
    mut can_leave: impl FnMut(u32) -> bool,
) {
    for child_list in child_lists.iter_mut() {
        child_list.extend(orphans.drain(orphans.len().saturating_sub(most - child_list.len())..));
    }
    for child in child_lists.iter_mut().flat_map(|child_list| child_list.iter_mut().rev()) {
        if let Some(orphan) = orphans.pop_if(|_| can_leave(*child)) {
            *child = orphan;
        }
    }
    assert!(orphans.is_empty(), "a level has room for every node of the next");
}
