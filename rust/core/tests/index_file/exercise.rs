//! What the fuzzer and the property test do with a file: anything may fail, but nothing may panic.

use knnrs_core::cell_lists::{self, CellLists};
use knnrs_core::file::Reader;
use knnrs_core::index::{self, IdSet, Index, Selection};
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
    let few = Selection { allow: Some(IdSet::Listed(&[0, 5, 6])), deny: Some(IdSet::Listed(&[6])) };
    for effort in [None, Some(2)] {
        index.request(3, effort, Selection::default())?.search(queries, &mut |_| Ok(()))?;
        index.request(3, effort, few)?.search(queries, &mut |_| Ok(()))?;
    }
    index.within(queries, 50.0, Selection::default())?;
    index.neighbors(index.len().saturating_sub(1).min(2), None, &mut |_| Ok(()))?;
    index.add(queries, None, false)?;
    index.add(queries.row(0), Some(&[0]), true)?;
    index.drop_removed()?;
    let ids = index.ids();
    index.remove(&ids[..ids.len() * 2 / 3])?;
    index.writer().write(&mut Vec::new())
}
