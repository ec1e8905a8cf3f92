//! What the fuzzer and the property test do with a file: anything may fail, but nothing may panic.

use knnrs_core::cell_lists::{self, CellLists};
use knnrs_core::file::Reader;
use knnrs_core::index::{self, Index};
use knnrs_core::{Result, Rows};

/// A wider index with no rows is a valid file, but making queries for it would only test the allocator.
const WIDEST: usize = 4096;

pub fn exercise(bytes: &[u8]) -> Result<()> {
    if let Ok(file) = Reader::from_bytes(bytes, cell_lists::FILE_KIND) {
        let lists = CellLists::load(file)?;
        let query = vec![7u8; lists.cells().table.width.min(WIDEST)];
        return lists.search(Rows::new(&query, query.len()), &[0, 1], 2, 3, false, &mut |_| Ok(()));
    }
    let mut index = Index::load(&Reader::from_bytes(bytes, index::FILE_KIND)?)?;
    let width = index.width().min(WIDEST);
    let values: Vec<u8> = (0..3 * width).map(|nth| (nth * 37 % 255) as u8 + 1).collect();
    let queries = Rows::new(&values, width);
    for effort in [None, Some(2)] {
        index.request(3, effort, None).search(queries, &mut |_| Ok(()))?;
        index.request(3, effort, Some(&[0, 5])).search(queries, &mut |_| Ok(()))?;
    }
    index.within(queries, 50.0)?;
    index.neighbors(index.len().saturating_sub(1).min(2), None, &mut |_| Ok(()))?;
    index.add(queries, None)?;
    let ids = index.ids();
    index.remove(&ids[..ids.len() * 2 / 3])?;
    index.writer().write(&mut Vec::new())
}
