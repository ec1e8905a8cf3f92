//! The adjacency list of one node of the proximity graph.

use bytemuck::{Pod, Zeroable};

use crate::buffer::LINE;
use crate::simd::prefetch_line;

/// With its count, a list fills two cache lines.
pub const MOST_LINKS: usize = 31;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Links {
    count: u32,
    nodes: [u32; MOST_LINKS],
}

impl Links {
    pub fn new(nodes: &[u32]) -> Self {
        let mut links = Self { count: nodes.len() as u32, ..Self::zeroed() };
        links.nodes[..nodes.len()].copy_from_slice(nodes);
        links
    }

    #[inline(always)]
    pub fn nodes(&self) -> &[u32] {
        &self.nodes[..self.count as usize]
    }

    #[inline(always)]
    pub fn fetch(&self) {
        let list = std::ptr::from_ref(self).cast::<u8>();
        (0..size_of::<Self>() / LINE).for_each(|line| prefetch_line(list.wrapping_add(line * LINE)));
    }

    /// Whether a list from a file is possible in a graph of `len` nodes.
    pub fn fits(&self, len: usize) -> bool {
        self.count as usize <= MOST_LINKS
            && self.nodes.iter().fold(true, |all, &n| all & ((n as usize) < len))
    }
}
