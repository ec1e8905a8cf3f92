//! A proximity graph, built by greedy insertion with the pruning rule of Vamana (DiskANN, Subramanya et al.).
//!
//! Rows are inserted in batches that are small beside the graph so far. All rows of a batch search the graph
//! as it stood before, and their links are then added in a fixed order, so threads cannot change the result.

use super::beam::Beam;
use super::links::{Links, MOST_LINKS};
use super::space::Space;
use crate::buffer::Buffer;
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::search::{Entry, entry_key};
use crate::{Result, parallel};

/// Pruning leaves room, so that the next few links back need no pruning.
const PRUNED_LINKS: usize = 26;
/// Links to equal rows lead nowhere, so they may take only a part of a list.
const MOST_EQUAL_LINKS: usize = 8;
const INSERTION_BEAM: usize = 112;
/// Vamana's alpha: a candidate is dropped if it is this many times nearer to a linked row than to the row.
const ALPHA: f64 = 1.08;
const BATCH_SHARE: usize = 16;

#[derive(Default)]
pub struct Graph {
    words: Buffer<u32>,
}

impl Graph {
    #[inline]
    pub fn links(&self) -> &[Links] {
        bytemuck::cast_slice(&self.words)
    }

    /// Links `nodes`, which come in random order. `starts` gives linked nodes near a node, from the number of
    /// nodes inserted before its batch and its position.
    pub fn insert(
        &mut self,
        space: Space,
        nodes: &[u32],
        starts: impl Fn(usize, u32) -> Vec<u32> + Sync,
    ) -> Result<()> {
        self.words.grow_to(space.rows.len * (MOST_LINKS + 1))?;
        let mut done = 0;
        while done < nodes.len() {
            let mut batch = nodes[done..nodes.len().min(done + 1 + done / BATCH_SHARE)].to_vec();
            // Near rows lie close together, so in this order each search finds the last one's rows in the
            // cache.
            batch.sort_unstable();
            let lists = parallel::map(batch.chunks(64), |batch| {
                let (mut beam, mut lists) =
                    (Beam::new(INSERTION_BEAM, INSERTION_BEAM), Vec::with_capacity(batch.len()));
                for &node in batch {
                    beam.search(self.links(), space, &space.computer(node), &starts(done, node), &mut |_| ());
                    lists.push(prune(space, beam.entries().filter(|&entry| entry as u32 != node).collect()));
                }
                Ok(lists)
            })?;
            self.link(space, &batch, &lists.concat())?;
            done += batch.len();
        }
        Ok(())
    }

    /// Gives each node of the batch its list, and the nodes on those lists links back.
    fn link(&mut self, space: Space, batch: &[u32], lists: &[Links]) -> Result<()> {
        let pairs =
            batch.iter().zip(lists).flat_map(|(&from, list)| list.nodes().iter().map(move |&to| (to, from)));
        let mut back_links: Vec<u64> =
            pairs.map(|(to, from)| u64::from(to) << 32 | u64::from(from)).collect();
        back_links.sort_unstable();
        let links: &mut [Links] = bytemuck::cast_slice_mut(self.words.edit()?);
        batch.iter().zip(lists).for_each(|(&node, list)| links[node as usize] = *list);

        // Each task owns the lists of a range of nodes.
        let task_len = links.len().div_ceil(back_links.len().div_ceil(2048).max(1));
        let tasks = links.chunks_mut(task_len).zip((0..).step_by(task_len));
        parallel::map(tasks, |(lists, first): (&mut [Links], u64)| {
            let from = |node: u64| back_links.partition_point(|&pair| pair >> 32 < node);
            let (mut nodes, own) = (Vec::new(), &back_links[from(first)..from(first + lists.len() as u64)]);
            for group in own.chunk_by(|a, b| a >> 32 == b >> 32) {
                let node = group[0] >> 32;
                let list = &mut lists[(node - first) as usize];
                nodes.clear();
                nodes.extend(list.nodes().iter().copied().chain(group.iter().map(|&pair| pair as u32)));
                *list = if nodes.len() <= MOST_LINKS {
                    Links::new(&nodes)
                } else {
                    reprune(space, node as u32, &nodes)
                };
            }
            Ok(())
        })?;
        Ok(())
    }

    /// The graph of the `kept` nodes, which take the positions `moved_to`.
    ///
    /// A node that loses a link chooses again among its other links and the lost node's (as in FreshDiskANN).
    pub fn without_removed(&self, space: Space, kept: &[u32], moved_to: &[Option<u32>]) -> Result<Self> {
        let (links, is_kept) = (self.links(), |node: &u32| moved_to[*node as usize].is_some());
        let mut words = Buffer::zeroed(kept.len() * (MOST_LINKS + 1))?;
        let tasks =
            bytemuck::cast_slice_mut::<u32, Links>(words.edit()?).chunks_mut(256).zip(kept.chunks(256));
        parallel::map(tasks, |(lists, nodes)| {
            for (list, &node) in lists.iter_mut().zip(nodes) {
                *list = links[node as usize];
                if !list.nodes().iter().all(is_kept) {
                    let lost = list.nodes().iter().filter(|&other| !is_kept(other));
                    let offered = lost.flat_map(|&lost| links[lost as usize].nodes()).chain(list.nodes());
                    let mut others: Vec<u32> =
                        offered.copied().filter(|other| is_kept(other) && *other != node).collect();
                    others.sort_unstable();
                    others.dedup();
                    *list = reprune(space, node, &others);
                }
                let moved: Vec<u32> =
                    list.nodes().iter().filter_map(|&other| moved_to[other as usize]).collect();
                *list = Links::new(&moved);
            }
            Ok(())
        })?;
        Ok(Self { words })
    }

    pub fn save<'a>(&'a self, file: &mut Writer<'a>) {
        file.array("links", &self.words);
    }

    pub fn load(file: &Reader, most_nodes: usize) -> Result<Self> {
        let graph = Self { words: file.array("links")? };
        intact(graph.words.len().is_multiple_of(MOST_LINKS + 1), "its links are cut short")?;
        let links = graph.links();
        let fits = |list: &Links| list.fits(links.len());
        intact(links.len() <= most_nodes && links.iter().all(fits), "a link leads to no row").map(|()| graph)
    }
}

fn reprune(space: Space, node: u32, nodes: &[u32]) -> Links {
    let mut candidates = Vec::with_capacity(nodes.len());
    space.fetch(nodes);
    space.measure(&space.computer(node), nodes, &mut candidates);
    // Of equally near rows the latest are kept, or those that come after many equal ones would have no way
    // in.
    candidates.reverse();
    candidates.sort_by_key(|&entry| entry_key(entry));
    prune(space, candidates)
}

/// Vamana's RobustPrune: picks links nearest first, and skips candidates that an earlier link leads to.
fn prune(space: Space, mut candidates: Vec<Entry>) -> Links {
    let kernel = space.kernel;
    let alpha = if kernel.metric.is_squared() { ALPHA * ALPHA } else { ALPHA };
    let equal = candidates.partition_point(|&entry| kernel.score(entry_key(entry)) <= 0.0);
    let mut links: Vec<u32> =
        candidates.drain(..equal).take(MOST_EQUAL_LINKS).map(|entry| entry as u32).collect();
    let mut nodes: Vec<u32> = candidates.iter().map(|&entry| entry as u32).collect();
    let mut limits: Vec<i32> =
        candidates.iter().map(|&entry| kernel.key(kernel.score(entry_key(entry)) / alpha)).collect();
    let mut keys = vec![0; nodes.len()];
    while !nodes.is_empty() && links.len() < PRUNED_LINKS {
        links.push(nodes[0]);
        space.computer(nodes[0]).measure(space.rows, &nodes[1..], &mut keys[1..]);
        let mut kept = 0;
        for nth in 1..nodes.len() {
            let survives = keys[nth] > limits[nth];
            (nodes[kept], limits[kept]) = (nodes[nth], limits[nth]);
            kept += usize::from(survives);
        }
        nodes.truncate(kept);
    }
    Links::new(&links)
}
