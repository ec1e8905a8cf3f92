//! The few vector operations that the scans and primitives need, once for each instruction set.
//!
//! A kernel is written once as a [`Job`], generic over [`Simd`], and is inlined into one entry point for
//! each [`Level`]. The vector types are private to this module and reach a job only through an entry
//! point, which runs only at a level that the CPU has. That is why their methods can be safe.

#[macro_use]
mod forward;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod level;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod sad;

use bytemuck::Pod;
pub use level::Level;
pub use sad::sum_abs_diff;

#[cfg(target_arch = "x86_64")]
const NIBBLE_ONES: [u8; 16] = [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4];

/// # Safety
/// The type must be laid out as `[Scalar; LANES]`, with any bits valid, and `LANES` must be a power of two
/// whose scalars fit a cache line. Loads, stores and the tile loop rely on that.
pub unsafe trait Vector: Copy {
    type Scalar: Pod;
    const LANES: usize;

    fn splat(value: Self::Scalar) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(bytemuck::Zeroable::zeroed())
    }

    /// # Safety
    /// `LANES` scalars must be readable at `source`, which need not be aligned.
    #[inline(always)]
    unsafe fn load(source: *const Self::Scalar) -> Self {
        // SAFETY: a vector is laid out as its lanes.
        unsafe { source.cast::<Self>().read_unaligned() }
    }

    /// # Safety
    /// `LANES` scalars must be writable at `target`, which need not be aligned.
    #[inline(always)]
    unsafe fn store(self, target: *mut Self::Scalar) {
        // SAFETY: a vector is laid out as its lanes.
        unsafe { target.cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    fn read(source: &[Self::Scalar]) -> Self {
        // SAFETY: slicing checks the length.
        unsafe { Self::load(source[..Self::LANES].as_ptr()) }
    }

    #[inline(always)]
    fn write(self, target: &mut [Self::Scalar]) {
        // SAFETY: slicing checks the length.
        unsafe { self.store(target[..Self::LANES].as_mut_ptr()) }
    }
}

pub trait Floats: Vector {
    /// `self + a * b`.
    fn add_product(self, a: Self, b: Self) -> Self;
    fn abs(self) -> Self;
    fn sum(self) -> Self::Scalar;
}

/// What the primitives on pictures need of `f32` besides. A comparison with NaN is false.
pub trait Singles: Floats<Scalar = f32> {
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    /// Beside NaN, this and [`Self::max`] may give either operand.
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// One bit for each lane that is at most the same lane of `limit`.
    fn at_most(self, limit: Self) -> u32;
    /// `then` in the lanes that are less than `limit`, and `otherwise` in the others.
    fn if_less(self, limit: Self, then: Self, otherwise: Self) -> Self;
    /// Writes each lane rounded towards zero, and returns what that leaves. Beyond `i32`, both mean nothing.
    fn write_whole(self, target: &mut [i32]) -> Self;
}

/// Lanes of `i32`, which several methods read as four bytes. Arithmetic wraps.
pub trait Ints: Vector<Scalar = i32> {
    /// What [`Self::add_dot`] takes from each unsigned byte, where the CPU multiplies only like signs.
    const DOT_SHIFT: i32 = 0;
    /// Whether [`Self::add_dot`] widens its operands, which takes registers from the tile.
    const WIDENS_BYTES: bool = false;
    /// Whether a tile multiplies a word in two halves: its even bytes and its odd ones, widened to `i16`.
    const SPLITS_WORDS: bool = false;
    /// Whether [`Self::add_popcount`] is made of [`Self::look_up`], which is then the faster way to use.
    const COUNTS_BY_LOOK_UP: bool = false;

    fn min(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn smallest(self) -> i32;
    /// One bit for each lane that is at most the same lane of `limit`.
    fn at_most(self, limit: Self) -> u32;
    /// Alternates the lanes of the two vectors.
    fn zip(self, other: Self) -> (Self, Self);
    /// The absolute differences of unsigned bytes.
    fn abs_diff(self, other: Self) -> Self;
    /// Adds the four products `(unsigned - DOT_SHIFT) * signed` of each lane.
    fn add_dot(self, unsigned: Self, signed: Self) -> Self;
    /// Adds the number of set bits in each lane.
    fn add_popcount(self, bits: Self) -> Self;

    /// One half of the unsigned bytes, for [`Self::add_half_dot`]. Unless words are split, the first is all.
    #[inline(always)]
    fn half(self, _nth: usize) -> Self {
        self
    }

    #[inline(always)]
    fn add_half_dot(self, unsigned: Self, signed: Self) -> Self {
        self.add_dot(unsigned, signed)
    }

    /// [`Self::add_dot`] with twice the signed bytes, which lie from -64 to 63. It needs no splitting.
    #[inline(always)]
    fn add_doubled_dot(self, unsigned: Self, signed: Self) -> Self {
        self.add_dot(unsigned, signed).add_dot(unsigned, signed)
    }

    /// Replaces each byte, which is below 16, by that entry of the table.
    #[inline(always)]
    fn look_up(self, table: &[u8; 16]) -> Self {
        self.map_lanes(|lane| {
            i32::from_le_bytes(lane.to_le_bytes().map(|byte| table[usize::from(byte & 15)]))
        })
    }

    /// One of the unsigned bytes of each lane.
    #[inline(always)]
    fn byte(self, nth: usize) -> Self {
        self.map_lanes(|lane| (lane as u32 >> (8 * nth) & 255) as i32)
    }

    #[inline(always)]
    fn map_lanes(self, change: impl Fn(i32) -> i32) -> Self {
        let mut lanes = [0; 16];
        self.write(&mut lanes);
        lanes.iter_mut().take(Self::LANES).for_each(|lane| *lane = change(*lane));
        Self::read(&lanes)
    }

    /// Adds the four unsigned bytes of each lane.
    #[inline(always)]
    fn add_bytes(self, bytes: Self) -> Self {
        self.add_dot(bytes, Self::splat(0x0101_0101)).add(Self::splat(4 * Self::DOT_SHIFT))
    }

    /// Adds the squares of the four unsigned bytes of each lane.
    #[inline(always)]
    fn add_squares(self, bytes: Self) -> Self {
        const { assert!(Self::DOT_SHIFT == 0) };
        if Self::SPLITS_WORDS {
            let (even, odd) = (bytes.half(0), bytes.half(1));
            return self.add_half_dot(even, even).add_half_dot(odd, odd);
        }
        // x * x = x * (x - 128) - x * -128, and both second factors are signed bytes.
        let signs = Self::splat(0x8080_8080_u32 as i32);
        self.add(Self::zero().add_dot(bytes, bytes.xor(signs)).sub(Self::zero().add_dot(bytes, signs)))
    }
}

pub trait Simd {
    type Ints: Ints;
    type F32: Singles;
    type F64: Floats<Scalar = f64>;
    /// Whether there are 32 vector registers rather than 16.
    const MANY_REGISTERS: bool;
    /// Whether its CPUs drop part of a burst of some dozen prefetches, as Zen 3 does.
    const DROPS_PREFETCHES: bool = false;
}

/// What code outside a [`Job`] needs to know of the level in use.
pub struct Properties {
    /// As [`Ints::SPLITS_WORDS`], which even bytes are spared.
    pub splits_words: bool,
    pub drops_prefetches: bool,
}

pub fn properties() -> Properties {
    struct Ask;

    impl Job for Ask {
        type Output = Properties;

        fn run<S: Simd>(self) -> Properties {
            Properties { splits_words: S::Ints::SPLITS_WORDS, drops_prefetches: S::DROPS_PREFETCHES }
        }
    }

    dispatch(Ask)
}

/// Work that is generic over the instruction set. `run` and all it calls must be `#[inline(always)]`.
pub trait Job {
    type Output;
    fn run<S: Simd>(self) -> Self::Output;
}

#[inline]
pub fn dispatch<J: Job>(job: J) -> J::Output {
    level::run(job)
}

/// Runs an `#[inline(always)]` closure of plain loops, which the compiler vectorises for each level.
#[inline]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    struct Plain<F>(F);

    impl<T, F: FnOnce() -> T> Job for Plain<F> {
        type Output = T;

        #[inline(always)]
        fn run<S: Simd>(self) -> T {
            self.0()
        }
    }

    dispatch(Plain(work))
}

/// Starts loading the cache lines of `bytes`.
#[inline(always)]
pub fn prefetch(bytes: &[u8]) {
    let skew = bytes.as_ptr().addr() % crate::buffer::LINE;
    for offset in (0..skew + bytes.len()).step_by(crate::buffer::LINE) {
        prefetch_line(bytes.as_ptr().wrapping_add(offset).wrapping_sub(skew));
    }
}

/// Starts loading one cache line. Any address will do.
#[inline(always)]
pub fn prefetch_line(address: *const u8) {
    // SAFETY: a prefetch cannot fault, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    neon::prefetch_line(address);
    let _ = address;
}
