//! Beam search: keep the nearest nodes seen, and follow the links of the nearest that is not yet followed.

use super::graph::Graph;
use super::space::{Space, Visited};
use crate::scan::Ruler;
use crate::search::Entry;

pub struct Beam {
    width: usize,
    /// Nearest first.
    slots: Vec<Slot>,
    /// No slot before this one is waiting to be followed.
    cursor: usize,
    measured: Vec<Entry>,
}

#[derive(Clone, Copy)]
struct Slot {
    entry: Entry,
    followed: bool,
}

impl Beam {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            slots: Vec::with_capacity(width.min(4096) + 1),
            cursor: 0,
            measured: Vec::with_capacity(64),
        }
    }

    /// The nodes that the last search kept, nearest first.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.slots.iter().map(|slot| slot.entry)
    }

    /// Searches from `starts`. `sift` sees each run of measured nodes, and may drop some of them.
    pub fn search(
        &mut self,
        graph: &Graph,
        space: Space,
        ruler: &Ruler,
        starts: &[u32],
        mut sift: impl FnMut(&mut Vec<Entry>),
    ) {
        self.slots.clear();
        self.cursor = 0;
        let links = graph.links();
        Visited::with(links.len(), |visited| {
            let mut due = visited.extend(starts);
            loop {
                // The next node's rows are fetched while those of the last are measured.
                let next = self.follow().map(|node| visited.extend(links[node as usize].nodes()));
                next.iter()
                    .flat_map(|fresh| &visited.nodes()[fresh.clone()])
                    .for_each(|&node| space.fetch(node));
                if next.is_none() && due.is_empty() {
                    break;
                }
                let mut measured = std::mem::take(&mut self.measured);
                space.measure(ruler, &visited.nodes()[due], &mut measured);
                sift(&mut measured);
                self.admit(&mut measured, |node| links[node as usize].fetch());
                (self.measured, due) = (measured, next.unwrap_or_default());
            }
        });
    }

    #[inline(always)]
    fn follow(&mut self) -> Option<u32> {
        self.cursor += self.slots[self.cursor..].iter().take_while(|slot| slot.followed).count();
        let slot = self.slots.get_mut(self.cursor)?;
        slot.followed = true;
        Some(slot.entry as u32)
    }

    /// Moves the entries that are near enough into the beam, and drops the rest.
    #[inline(always)]
    fn admit(&mut self, entries: &mut Vec<Entry>, admitted: impl Fn(u32)) {
        let worst = self.slots.get(self.width - 1).map_or(Entry::MAX, |slot| slot.entry);
        let mut count = 0;
        for nth in 0..entries.len() {
            let entry = entries[nth];
            entries[count] = entry;
            count += usize::from(entry < worst);
        }
        for &entry in &entries[..count] {
            admitted(entry as u32);
            let place = self.slots.partition_point(|slot| slot.entry < entry);
            self.slots.insert(place, Slot { entry, followed: false });
            self.slots.truncate(self.width);
            self.cursor = self.cursor.min(place);
        }
        entries.clear();
    }
}
