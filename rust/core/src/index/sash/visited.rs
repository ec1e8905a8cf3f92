//! The set of nodes that a walk has measured.

use std::cell::RefCell;
use std::ops::Range;

/// A node is in the set if its mark is the present one, so that emptying it mostly takes no time.
#[derive(Default)]
pub struct Visited {
    marks: Vec<u8>,
    mark: u8,
    nodes: Vec<u32>,
}

/// A descent empties its few marks on every level, which must not wear out the many of the graph.
#[derive(Clone, Copy)]
pub enum Walker {
    Descent,
    Beam,
}

impl Visited {
    /// Runs `walk` with this thread's set, emptied and able to hold nodes below `len`.
    #[inline(always)]
    pub fn with<T>(walker: Walker, len: usize, walk: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static VISITED: [RefCell<Visited>; 2] = Default::default());
        VISITED.with(|sets| {
            let visited = &mut *sets[walker as usize].borrow_mut();
            // A large index must not leave a small one its marks to wipe.
            if visited.marks.len() < len || visited.mark == u8::MAX {
                visited.marks.resize(len, 0);
            }
            visited.clear();
            walk(visited)
        })
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        if self.mark == u8::MAX {
            self.marks.fill(0);
            self.mark = 0;
        }
        self.mark += 1;
    }

    /// Adds `nodes`, and returns where in [`Self::nodes`] those that are new now lie.
    #[inline(always)]
    pub fn extend(&mut self, nodes: &[u32]) -> Range<usize> {
        self.nodes.reserve(nodes.len());
        let (start, mark, marks) = (self.nodes.len(), self.mark, &mut self.marks[..]);
        let (fresh, mut count) = (self.nodes.spare_capacity_mut(), 0);
        for &node in nodes {
            fresh[count].write(node);
            count += usize::from(std::mem::replace(&mut marks[node as usize], mark) != mark);
        }
        // SAFETY: `count` only passes a slot that has been written.
        unsafe { self.nodes.set_len(start + count) };
        start..start + count
    }

    /// In the order in which they were added.
    #[inline(always)]
    pub fn nodes(&self) -> &[u32] {
        &self.nodes
    }
}
