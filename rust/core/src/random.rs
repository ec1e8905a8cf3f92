//! Seeded choices. They are made before work is shared out, so threads cannot change them.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

pub fn generator(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn shuffled(len: usize, seed: u64) -> Vec<u32> {
    let mut order: Vec<u32> = (0..len as u32).collect();
    order.shuffle(&mut generator(seed));
    order
}

/// Up to `count` different numbers below `len`, ascending.
pub fn sample(len: usize, count: usize, seed: u64) -> Vec<u32> {
    let chosen = rand::seq::index::sample(&mut generator(seed), len, count.min(len));
    let mut numbers: Vec<u32> = chosen.iter().map(|number| number as u32).collect();
    numbers.sort_unstable();
    numbers
}
