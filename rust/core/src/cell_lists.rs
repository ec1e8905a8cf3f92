//! Rows in cells of the caller's making, searched in the cells that the caller names.

use std::ops::Range;

use crate::buffer::Buffer;
use crate::file::{Reader, Writer};
use crate::search::{Cells, Deliver, Filter, Hits, Storage};
use crate::{Matrix, Metric, Result, Rows, require};

pub const FILE_KIND: &str = "cell lists";

pub struct CellLists {
    storage: Storage,
    offsets: Buffer<u32>,
    /// The file behind the tiles. A search reads little of it, so only that much is verified.
    file: Option<Reader>,
}

impl CellLists {
    pub fn new(metric: Metric, rows: Rows, offsets: &[i64]) -> Result<Self> {
        let largest = rows.check(metric, "rows")?;
        let spans = offsets.first() == Some(&0) && offsets.last() == Some(&(rows.len as i64));
        require!(
            spans && offsets.is_sorted(),
            "offsets must rise from 0 to the number of rows, {}",
            rows.len
        );
        let offsets: Vec<u32> = offsets.iter().map(|&offset| offset as u32).collect();
        Self::packed(metric, rows, None, &offsets, largest)
    }

    /// Sorts rows into `count` cells. Also returns the number of the row at each position, unless none moved.
    pub fn from_cells(
        metric: Metric,
        rows: Rows,
        cell_of: &[u32],
        count: u32,
    ) -> Result<(Self, Option<Vec<u32>>)> {
        let largest = rows.check(metric, "rows")?;
        require!(cell_of.len() == rows.len, "there are {} cells for {} rows", cell_of.len(), rows.len);
        require!(cell_of.iter().all(|&cell| cell < count), "cells must be numbers below {count}");
        if cell_of.is_sorted() {
            let starts = (0..=count).map(|cell| cell_of.partition_point(|&other| other < cell) as u32);
            return Ok((Self::packed(metric, rows, None, &starts.collect::<Vec<_>>(), largest)?, None));
        }
        let (offsets, order) = Cells::sort(cell_of, count as usize);
        Ok((Self::packed(metric, rows, Some(&order), &offsets, largest)?, Some(order)))
    }

    fn packed(
        metric: Metric,
        rows: Rows,
        order: Option<&[u32]>,
        offsets: &[u32],
        largest: f64,
    ) -> Result<Self> {
        let storage = Storage::packed(metric, rows, order, largest)?;
        Ok(Self { storage, offsets: Buffer::copy_of(offsets)?, file: None })
    }

    pub fn cells(&self) -> Cells<'_> {
        Cells { table: self.storage.table(), offsets: &self.offsets }
    }

    /// The `k` nearest rows in each query's `probes` different cells: over all of them, or for each `apart`.
    pub fn search(
        &self,
        queries: Rows,
        cells: &[i64],
        probes: usize,
        k: usize,
        apart: bool,
        deliver: Deliver,
    ) -> Result<()> {
        let (lists, count) = (self.cells(), self.offsets.len() - 1);
        queries.require_width("queries", "the rows", (lists.table.len, lists.table.width))?;
        queries.check(lists.table.metric, "queries")?;
        require!(k > 0 && cells.len() == queries.len * probes, "probes must have one row for each query");
        require!(
            cells.iter().all(|&cell| (cell as usize) < count),
            "probes must be cell numbers below {count}"
        );
        let cells: Vec<u32> = cells.iter().map(|&cell| cell as u32).collect();
        if cells.len() > 4 * count {
            self.verify(0..lists.table.len)?;
        } else if self.file.is_some() {
            cells.iter().try_for_each(|&cell| self.verify(lists.range(cell)))?;
        }
        if probes == 1 {
            return deliver(lists.search_one(queries, &cells, k)?);
        }
        Hits::runs(queries.len, if apart { 4 * k * probes } else { k }).try_for_each(|run| {
            let (queries, cells) = (queries.slice(run.clone()), &cells[run.start * probes..run.end * probes]);
            let choose = |task: Range<usize>| Ok(cells[task.start * probes..task.end * probes].to_vec());
            deliver(match apart {
                true => lists.search_each(queries, cells, probes, k)?,
                // Cells are not scanned in the order of their rows, so the first of a tie need not win.
                false => lists.search(queries, probes, &choose, k, Filter::default())?,
            })
        })
    }

    pub fn rows(&self) -> Result<Matrix> {
        let table = self.storage.table();
        self.verify(0..table.len)?;
        table.gather(&(0..table.len as u32).collect::<Vec<_>>())
    }

    pub fn writer(&self) -> Result<Writer<'_>> {
        self.verify(0..self.storage.table().len)?;
        let mut file = Writer::new(FILE_KIND);
        self.storage.save(&mut file, "store");
        file.array("offsets", &self.offsets);
        Ok(file)
    }

    pub fn load(file: Reader) -> Result<Self> {
        let (storage, offsets) = (Storage::load_unverified(&file, "store")?, file.array("offsets")?);
        Cells::check(&offsets, storage.table().len)?;
        Ok(Self { storage, offsets, file: Some(file) })
    }

    fn verify(&self, rows: Range<usize>) -> Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| self.storage.verify(file, "store.tiles", rows))
    }
}
