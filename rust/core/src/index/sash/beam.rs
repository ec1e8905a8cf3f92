//! Beam search on a proximity graph, which is Vamana's GreedySearch.
//!
//! It keeps the nearest nodes seen, and follows the links of the nearest that is not yet followed.

use super::links::Links;
use super::space::{Space, Visited};
use crate::scan::DistanceComputer;
use crate::search::{Entry, entry, entry_key, sort_distinct};

pub struct Beam {
    width: usize,
    /// Nearest first.
    slots: Vec<Slot>,
    /// No slot before this one is waiting to be followed.
    cursor: usize,
    measured: Vec<Entry>,
}

/// An entry whose position is moved up a bit, to make room for a mark that its links have been followed.
type Slot = i64;

/// So that a position fits a slot.
pub const MOST_NODES: usize = 1 << 31;

impl Beam {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            slots: Vec::with_capacity(width.min(4096) + 32),
            cursor: 0,
            measured: Vec::with_capacity(64),
        }
    }

    /// The nodes that the last search kept, nearest first.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.slots.iter().map(|&slot| entry(entry_key(slot), slot as u32 >> 1))
    }

    /// Searches from `starts`. `on_measured` sees each run of measured nodes, and may drop some of them.
    pub fn search(
        &mut self,
        links: &[Links],
        space: Space,
        computer: &DistanceComputer,
        starts: &[u32],
        mut on_measured: impl FnMut(&mut Vec<Entry>),
    ) {
        self.slots.clear();
        self.cursor = 0;
        Visited::with(links.len(), |visited| {
            let mut due = visited.extend(starts);
            loop {
                // The next node's rows are fetched while those of the last are measured.
                let next = self.follow().map(|node| visited.extend(links[node as usize].nodes()));
                space.fetch(&visited.nodes()[next.clone().unwrap_or_default()]);
                if next.is_none() && due.is_empty() {
                    break;
                }
                let mut measured = std::mem::take(&mut self.measured);
                space.measure(computer, &visited.nodes()[due], &mut measured);
                on_measured(&mut measured);
                self.admit(&mut measured, |node| links[node as usize].fetch());
                (self.measured, due) = (measured, next.unwrap_or_default());
            }
        });
    }

    #[inline(always)]
    fn follow(&mut self) -> Option<u32> {
        self.cursor += self.slots[self.cursor..].iter().take_while(|&&slot| slot & 1 == 1).count();
        let slot = self.slots.get_mut(self.cursor)?;
        *slot |= 1;
        Some(*slot as u32 >> 1)
    }

    /// Moves the entries that are near enough into the beam, and drops the rest.
    #[inline(always)]
    fn admit(&mut self, entries: &mut Vec<Entry>, admitted: impl Fn(u32)) {
        let worst = self.slots.get(self.width - 1).copied().unwrap_or(Slot::MAX);
        let mut count = 0;
        for nth in 0..entries.len() {
            let slot = entries[nth] + Slot::from(entries[nth] as u32);
            entries[count] = slot;
            count += usize::from(slot < worst);
        }
        // One merge from the back moves each kept slot once, however many arrive.
        let arrivals = &mut entries[..count];
        sort_distinct(arrivals);
        let mut end = self.slots.len();
        self.slots.resize(end + count, 0);
        for (before, &arrival) in arrivals.iter().enumerate().rev() {
            admitted(arrival as u32 >> 1);
            let place = self.slots[..end].partition_point(|&slot| slot < arrival);
            self.slots.copy_within(place..end, place + before + 1);
            self.slots[place + before] = arrival;
            end = place;
        }
        self.slots.truncate(self.width);
        self.cursor = self.cursor.min(end);
        entries.clear();
    }
}
