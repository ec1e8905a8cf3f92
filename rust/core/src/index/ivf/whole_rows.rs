//! An inverted file with whole rows in its lists, each in the cell of its nearest centre.

use crate::buffer::Buffer;
use crate::error::intact;
use crate::file::{Reader, Writer};
use crate::index::{Contents, Queries, Structure};
use crate::kmeans::assign;
use crate::search::{Cells, Filter, Goal, Hits, Mask, Storage, Table, scan_range};
use crate::{Matrix, Metric, Result, Rows};

pub struct Ivf {
    centres: Storage,
    offsets: Buffer<u32>,
    /// The cells of the rows after the last cell. Any rows beyond these were removed when adding them failed.
    waiting: Vec<u32>,
}

impl Ivf {
    /// Also returns the numbers of the rows, cell by cell.
    pub fn train(
        metric: Metric,
        rows: Rows,
        largest: f64,
        cells: Option<usize>,
        seed: u64,
    ) -> Result<(Self, Vec<u32>)> {
        let cells = cells.unwrap_or((2 * rows.len.isqrt()).min(rows.len.div_ceil(64)));
        let kmeans = super::kmeans(metric.for_grouping(), seed);
        let centres = kmeans.centres(rows, cells)?;
        let (offsets, order) = Cells::sort(&assign(kmeans.metric, centres.rows(), rows)?, centres.rows().len);
        let centres = Storage::packed_for(metric, centres.rows(), None, largest, Some(rows))?;
        Ok((Self { centres, offsets: Buffer::copy_of(&offsets)?, waiting: Vec::new() }, order))
    }

    pub fn load(file: &Reader, table: Table, metric: Metric, width: usize) -> Result<Self> {
        let (centres, offsets) = (Storage::load(file, "centres")?, file.array::<u32>("offsets")?);
        let ivf = Self { centres, offsets, waiting: file.array("waiting")?.to_vec() };
        Cells::check(&ivf.offsets, table.len)?;
        let centres = ivf.centres.table();
        let matched = centres.len > 0
            && (centres.metric, centres.width, centres.len + 1) == (metric, width, ivf.offsets.len())
            && ivf.covered() + ivf.waiting.len() <= table.len
            && ivf.waiting.iter().all(|&cell| (cell as usize) < centres.len);
        intact(matched, "its centres do not match its cells").map(|()| ivf)
    }

    /// The centre of the cell of each position.
    pub fn centres_of(&self, positions: &[u32]) -> Result<Matrix> {
        let cell_of = |&position: &u32| match (position as usize).checked_sub(self.covered()) {
            Some(waiting) => self.waiting.get(waiting).copied().unwrap_or(0),
            None => self.offsets.partition_point(|&offset| offset <= position) as u32 - 1,
        };
        self.centres.table().gather(&positions.iter().map(cell_of).collect::<Vec<_>>())
    }

    /// Sorts the waiting rows into their cells and drops the removed ones.
    pub fn regroup(&mut self, contents: &mut Contents) -> Result<()> {
        let (table, cells) = (contents.storage.table(), self.centres.table().len);
        let sorted =
            self.offsets.windows(2).zip(0..).flat_map(|(span, cell)| (span[0]..span[1]).map(move |_| cell));
        let cell_at: Vec<u32> = sorted.chain(self.waiting.iter().copied()).collect();
        let positions = contents.id_map.live_positions();
        let cell_of: Vec<u32> =
            positions.iter().map(|&at| cell_at.get(at as usize).copied().unwrap_or(0)).collect();
        let (offsets, order) = Cells::sort(&cell_of, cells);
        let mut id_map = contents.id_map.of_positions(&positions)?;
        id_map.place(&order)?;
        let rows =
            table.gather(&order.iter().map(|&number| positions[number as usize]).collect::<Vec<_>>())?;
        let (storage, offsets) =
            (Storage::packed(table.metric, rows.rows(), None, table.largest)?, Buffer::copy_of(&offsets)?);
        (*contents, self.offsets, self.waiting) = (Contents { storage, id_map }, offsets, Vec::new());
        Ok(())
    }
}

impl Structure for Ivf {
    fn covered(&self) -> usize {
        self.offsets[self.offsets.len() - 1] as usize
    }

    fn search(
        &self,
        table: Table,
        queries: Queries,
        k: usize,
        effort: usize,
        filter: Filter,
    ) -> Result<Hits> {
        let centres = self.centres.table();
        let cells = Cells { table, offsets: &self.offsets };
        // No probe is spent on a cell that has nothing to return.
        let occupied = filter.scanned_mask().map(|mask| {
            let mut occupied = Mask::empty(centres.len);
            (0..centres.len).for_each(|cell| occupied.set(cell, mask.has_any(cells.range(cell as u32))));
            occupied
        });
        let occupied = occupied.as_ref().filter(|occupied| occupied.count > 0);
        let probes = effort.min(occupied.map_or(centres.len, |occupied| occupied.count));
        let choose = |task| {
            let routing = queries.routing.slice(task);
            let nearest = scan_range(
                centres,
                0..centres.len,
                routing,
                Goal::Nearest(probes),
                Filter { mask: occupied, is_approximate: true, ..Filter::everything() },
            )?;
            intact(nearest.all().len() == routing.len * probes, "its centres are not numbers")?;
            Ok(nearest.all().iter().map(|hit| hit.id as u32).collect())
        };
        cells.search(
            queries.rows,
            probes,
            &choose,
            k,
            Filter { is_approximate: effort < centres.len, ..filter },
        )
    }

    fn usual_effort(&self) -> usize {
        super::usual_probes(self.centres.table().len)
    }

    fn scaled_effort(&self, effort: usize, k: usize, share: f64) -> usize {
        super::scaled_probes(effort, k as f64 / share, self.covered(), self.centres.table().len)
    }

    fn cost(&self, _: Table, effort: usize) -> usize {
        super::probing_cost(effort, self.covered(), self.centres.table().len)
    }

    fn insert(&mut self, contents: &mut Contents, added: Rows) -> Result<()> {
        let (centres, stored) = (self.centres.table(), contents.storage.table().len);
        let grouping = centres.metric.for_grouping();
        let cells = if centres.metric == grouping {
            let nearest = scan_range(centres, 0..centres.len, added, Goal::Nearest(1), Filter::everything())?;
            nearest.all().iter().map(|hit| hit.id as u32).collect()
        } else {
            let centres = centres.gather(&(0..centres.len as u32).collect::<Vec<_>>())?;
            assign(grouping, centres.rows(), added)?
        };
        self.waiting.resize(stored - added.len - self.covered(), 0);
        self.waiting.extend(cells);
        if self.waiting.len() > super::most_waiting(stored) { self.regroup(contents) } else { Ok(()) }
    }

    fn compact(&mut self, contents: &mut Contents, are_few: bool) -> Result<bool> {
        if are_few { self.regroup(contents).map(|()| true) } else { Ok(false) }
    }

    fn save<'a>(&'a self, file: &mut Writer<'a>) {
        self.centres.save(file, "centres");
        file.array("offsets", &self.offsets);
        file.array("waiting", &self.waiting);
    }
}
