//! Plain Rust, for every CPU. On x86-64 it is built a second time for the POPCNT instruction.

use super::{Floats, Ints, Job, Simd, Singles, Vector};

#[inline(never)]
pub fn run<J: Job>(job: J) -> J::Output {
    job.run::<Portable>()
}

/// # Safety
/// The CPU must have the enabled features.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "sse4.2,popcnt")]
pub unsafe fn run_with_popcount<J: Job>(job: J) -> J::Output {
    job.run::<Portable>()
}

struct Portable;

impl Simd for Portable {
    type Ints = Lanes<i32, 4>;
    type F32 = Lanes<f32, 4>;
    type F64 = Lanes<f64, 2>;
    const MANY_REGISTERS: bool = false;
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Lanes<T, const N: usize>([T; N]);

impl<T: Copy, const N: usize> Lanes<T, N> {
    #[inline(always)]
    fn with(mut self, other: Self, combine: impl Fn(T, T) -> T) -> Self {
        for lane in 0..N {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    fn lanes_at_most(self, limit: Self) -> u32
    where
        T: PartialOrd,
    {
        (0..N).fold(0, |mask, lane| mask | u32::from(self.0[lane] <= limit.0[lane]) << lane)
    }
}

macro_rules! vector {
    ($scalar:ty, $lanes:literal, $add:expr, $sub:expr) => {
        // SAFETY: it is an array of `LANES` scalars.
        unsafe impl Vector for Lanes<$scalar, $lanes> {
            type Scalar = $scalar;
            const LANES: usize = $lanes;

            inlined! {
                fn splat(value: $scalar) -> Self { Self([value; $lanes]) }
                fn add(self, other: Self) -> Self { self.with(other, $add) }
                fn sub(self, other: Self) -> Self { self.with(other, $sub) }
            }
        }
    };
    ($scalar:ty, $lanes:literal) => {
        vector!($scalar, $lanes, |a, b| a + b, |a, b| a - b);

        impl Floats for Lanes<$scalar, $lanes> {
            inlined! {
                fn add_product(self, a: Self, b: Self) -> Self { self.add(a.with(b, |a, b| a * b)) }
                fn abs(self) -> Self { self.with(self, |lane, _| lane.abs()) }
                fn sum(self) -> $scalar { self.0.into_iter().sum() }
            }
        }
    };
}

macro_rules! inlined {
    ($($method:item)*) => {
        $(#[inline(always)] $method)*
    };
}

vector!(i32, 4, i32::wrapping_add, i32::wrapping_sub);
vector!(f32, 4);
vector!(f64, 2);

impl Ints for Lanes<i32, 4> {
    const WIDENS_BYTES: bool = true;

    inlined! {
        fn min(self, other: Self) -> Self { self.with(other, i32::min) }
        fn and(self, other: Self) -> Self { self.with(other, |a, b| a & b) }
        fn xor(self, other: Self) -> Self { self.with(other, |a, b| a ^ b) }
        fn smallest(self) -> i32 { self.0.into_iter().fold(i32::MAX, i32::min) }
        fn at_most(self, limit: Self) -> u32 { self.lanes_at_most(limit) }
        fn zip(self, other: Self) -> (Self, Self) {
            let (a, b) = (self.0, other.0);
            (Self([a[0], b[0], a[1], b[1]]), Self([a[2], b[2], a[3], b[3]]))
        }
        fn abs_diff(self, other: Self) -> Self {
            let [a, b]: [[u8; 16]; 2] = bytemuck::cast([self.0, other.0]);
            Self(bytemuck::cast(Lanes(a).with(Lanes(b), u8::abs_diff).0))
        }
        fn add_dot(self, unsigned: Self, signed: Self) -> Self {
            // Each product fits 16 bits, which even the oldest vector units multiply.
            let [unsigned, signed]: [[i16; 8]; 2] = bytemuck::cast([unsigned.0, signed.0]);
            let even = Lanes(unsigned).with(Lanes(signed), |u, s| (u & 255) * (s << 8 >> 8));
            let odd = Lanes(unsigned).with(Lanes(signed), |u, s| (u >> 8 & 255) * (s >> 8));
            let [even, odd]: [[i32; 4]; 2] = bytemuck::cast([even.0, odd.0]);
            self.add(Self(even).with(Self(odd), |a, b| (a >> 16) + (a << 16 >> 16) + (b >> 16) + (b << 16 >> 16)))
        }
        fn add_popcount(self, bits: Self) -> Self {
            self.with(bits, |total, bits| total.wrapping_add(bits.count_ones() as i32))
        }
    }
}

impl Singles for Lanes<f32, 4> {
    inlined! {
        fn mul(self, other: Self) -> Self { self.with(other, |a, b| a * b) }
        fn div(self, other: Self) -> Self { self.with(other, |a, b| a / b) }
        fn sqrt(self) -> Self { self.with(self, |lane, _| lane.sqrt()) }
        fn min(self, other: Self) -> Self { self.if_less(other, self, other) }
        fn max(self, other: Self) -> Self { self.if_less(other, other, self) }
        fn at_most(self, limit: Self) -> u32 { self.lanes_at_most(limit) }
        fn if_less(self, limit: Self, then: Self, otherwise: Self) -> Self {
            Self(std::array::from_fn(|lane| if self.0[lane] < limit.0[lane] { then.0[lane] } else { otherwise.0[lane] }))
        }
        fn write_whole(self, target: &mut [i32]) -> Self {
            let whole = self.0.map(|lane| lane as i32);
            Lanes(whole).write(target);
            self.sub(Self(whole.map(|lane| lane as f32)))
        }
    }
}
