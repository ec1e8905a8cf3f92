//! Rows in cells of the caller's making, searched in the cells that the caller names.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::buffer::Buffer;
use crate::file::{Reader, Writer};
use crate::search::{Cells, Deliver, Filter, Hits, Storage};
use crate::{Dtype, Matrix, Metric, Result, Rows, require};

pub const FILE_KIND: &str = "cell lists";

pub struct CellLists {
    storage: Storage,
    offsets: Buffer<u32>,
    /// The file behind the tiles. A search reads little of it, so only that much is verified.
    file: Option<Reader>,
    visits: AtomicUsize,
}

/// Cell lists of bytes whose row `n` has the label `labels[numbers[n]]`.
pub struct Part<'a> {
    pub lists: &'a CellLists,
    pub numbers: &'a [u16],
    pub labels: &'a [i64],
}

/// The labels of the `k` nearest rows in each query's cell, among the rows of all parts.
pub fn nearest_labels(parts: &[Part], queries: Rows, cells: &[i64], k: usize) -> Result<Hits> {
    require!(!parts.is_empty() && k > 0 && cells.len() == queries.len, "each query needs a cell of a part");
    let lists: Vec<_> = parts.iter().map(|part| part.lists.cells()).collect();
    let mut visited = Vec::new();
    for (part, Cells { table, .. }) in parts.iter().zip(&lists) {
        let alike = table.metric == lists[0].table.metric && table.dtype.join(queries.dtype) == Dtype::U8;
        require!(alike && table.rows.is_none(), "parts and queries must be bytes under one metric");
        require!(part.numbers.len() == table.len, "a part needs one number for each row");
        visited = part.lists.checked(queries, cells)?;
    }
    Cells::search_parts(&lists, queries, &visited, k, |part, position| {
        let Part { numbers, labels, .. } = parts[part];
        labels.get(usize::from(numbers[position])).copied().unwrap_or(-1)
    })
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
        Ok(Self { storage, offsets: Buffer::copy_of(offsets)?, file: None, visits: 0.into() })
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
        require!(k > 0 && cells.len() == queries.len * probes, "probes must have one row for each query");
        let (lists, cells) = (self.cells(), &self.checked(queries, cells)?);
        if probes == 1 {
            return deliver(lists.search_one(queries, cells, k)?);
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
        Ok(Self { storage, offsets, file: Some(file), visits: 0.into() })
    }

    /// Checks a search's arguments, and verifies the cells that it will read.
    fn checked(&self, queries: Rows, cells: &[i64]) -> Result<Vec<u32>> {
        let (lists, count) = (self.cells(), self.offsets.len() - 1);
        queries.require_width("queries", "the rows", (lists.table.len, lists.table.width))?;
        queries.check(lists.table.metric, "queries")?;
        require!(
            cells.iter().all(|&cell| (cell as usize) < count),
            "probes must be cell numbers below {count}"
        );
        let cells: Vec<u32> = cells.iter().map(|&cell| cell as u32).collect();
        // Once most cells have been read, one look at the whole costs less than one at each.
        if self.visits.fetch_add(cells.len(), Relaxed) + cells.len() > count {
            self.verify(0..lists.table.len)?;
        } else if self.file.is_some() {
            cells.iter().try_for_each(|&cell| self.verify(lists.range(cell)))?;
        }
        Ok(cells)
    }

    fn verify(&self, rows: Range<usize>) -> Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| self.storage.verify(file, "store.tiles", rows))
    }
}
