//! Beam search on a proximity graph, which is Vamana's GreedySearch.
//!
//! It keeps the nearest nodes seen, and follows the links of the nearest that is not yet followed.

use super::links::Links;
use super::space::Space;
use super::visited::{Visited, Walker};
use crate::scan::DistanceComputer;
use crate::search::{Entry, entry, entry_key};
use crate::simd::{properties, vectorized};

pub struct Beam {
    /// How many of the nearest nodes have their links followed.
    width: usize,
    /// How many are kept, which may be more.
    kept: usize,
    /// A slot below all others, then the nodes, nearest first, and empty slots up to a whole run.
    slots: Vec<Slot>,
    /// No slot before this one is waiting to be followed.
    cursor: usize,
    measured: Vec<Entry>,
}

/// An entry whose position is moved up a bit, to make room for a mark that its links have been followed.
type Slot = i64;

const EMPTY: Slot = Slot::MAX;
/// The slots that are moved at once.
const RUN: usize = 8;
const FETCHED_AHEAD: usize = 2;
/// So that a position fits a slot.
pub const MOST_NODES: usize = 1 << 31;

impl Beam {
    pub fn new(width: usize, kept: usize) -> Self {
        let (slots, measured) = (Vec::with_capacity(kept.min(4096) + 2 * RUN), Vec::with_capacity(64));
        Self { width, kept, slots, cursor: 0, measured }
    }

    /// The nodes that the last search kept, nearest first.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let filled = self.slots.partition_point(|&slot| slot != EMPTY).min(self.kept + 1);
        self.slots[1..filled].iter().map(|&slot| entry(entry_key(slot), slot as u32 >> 1))
    }

    /// Searches from `starts`. `on_measured` sees each run of measured nodes, and may drop some of them.
    pub fn search(
        &mut self,
        links: &[Links],
        space: Space,
        computer: &DistanceComputer,
        starts: &[u32],
        on_measured: &mut dyn FnMut(&mut Vec<Entry>),
    ) {
        self.slots.clear();
        self.slots.push(Slot::MIN);
        self.cursor = 1;
        let mut measured = std::mem::take(&mut self.measured);
        let fetches_twice = properties().drops_prefetches;
        Visited::with(Walker::Beam, links.len(), |visited| {
            vectorized(
                #[inline(always)]
                || {
                    let mut due = visited.extend(starts);
                    loop {
                        // The next node's rows are fetched while those of the last are measured.
                        let next = match self.follow(links) {
                            Some(node) => visited.extend(links[node as usize].nodes()),
                            None if due.is_empty() => break,
                            None => 0..0,
                        };
                        if fetches_twice {
                            space.fetch(&visited.nodes()[due.clone()]);
                        }
                        space.fetch(&visited.nodes()[next.clone()]);
                        measured.clear();
                        space.measure(computer, &visited.nodes()[due], &mut measured);
                        on_measured(&mut measured);
                        self.admit(&mut measured, links);
                        due = next;
                    }
                },
            )
        });
        self.measured = measured;
    }

    /// The node to follow now. The links of the two after it are fetched meanwhile.
    #[inline(always)]
    fn follow(&mut self, links: &[Links]) -> Option<u32> {
        let end = self.slots.len().min(self.width + 1);
        let mut waiting =
            self.slots[..end].iter_mut().enumerate().skip(self.cursor).filter(|(_, slot)| **slot & 1 == 0);
        let Some((_, slot)) = waiting.next() else {
            self.cursor = end;
            return None;
        };
        *slot |= 1;
        self.cursor = waiting.next().map_or(end, |(place, _)| place);
        let node = *slot as u32 >> 1;
        for &slot in self.slots[self.cursor..end].iter().take(FETCHED_AHEAD) {
            links.get((slot as u32 >> 1) as usize).inspect(|list| list.fetch());
        }
        Some(node)
    }

    /// Moves the entries that are near enough into the beam.
    #[inline(always)]
    fn admit(&mut self, entries: &mut [Entry], links: &[Links]) {
        let limit = |place: usize| self.slots.get(place).copied().unwrap_or(EMPTY);
        let (worst_kept, next_followed, mut count) =
            (limit(self.kept), limit(self.cursor.min(self.width)), 0);
        for nth in 0..entries.len() {
            let slot = entries[nth] + Slot::from(entries[nth] as u32);
            entries[count] = slot;
            count += usize::from(slot < worst_kept);
        }
        for &arrival in &entries[..count] {
            if arrival < next_followed {
                links[(arrival as u32 >> 1) as usize].fetch();
            }
            self.insert(arrival);
        }
    }

    /// Each slot takes the median of itself, the one before and the arrival, which needs no search.
    #[inline(always)]
    fn insert(&mut self, arrival: Slot) {
        if self.slots.len() <= self.kept && self.slots.last() != Some(&EMPTY) {
            self.slots.extend([EMPTY; RUN]);
        }
        // Whole runs are read as they were written, since reading across two would wait for both stores.
        let runs = self.slots[1..].as_chunks_mut::<RUN>().0;
        let mut nth = runs.len() - 1;
        loop {
            let (run, last_before) =
                (runs[nth], nth.checked_sub(1).map_or(Slot::MIN, |nth| runs[nth][RUN - 1]));
            let before = |place: usize| place.checked_sub(1).map_or(last_before, |place| run[place]);
            runs[nth] = std::array::from_fn(|place| run[place].min(before(place).max(arrival)));
            if last_before <= arrival {
                break;
            }
            nth -= 1;
        }
        let start = 1 + nth * RUN;
        self.cursor = self.cursor.min(start);
    }
}
