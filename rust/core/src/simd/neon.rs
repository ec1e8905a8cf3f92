//! NEON, and optionally its byte dot products, which stable Rust reaches only through assembly.

use std::arch::aarch64::*;
use std::arch::asm;

use super::{Floats, Ints, Job, Simd, Singles, Vector};

/// # Safety
/// The CPU must have the enabled features.
#[target_feature(enable = "neon,dotprod")]
pub unsafe fn run_with_dot<J: Job>(job: J) -> J::Output {
    job.run::<Neon<true>>()
}

/// # Safety
/// The CPU must have the enabled features.
#[target_feature(enable = "neon")]
pub unsafe fn run<J: Job>(job: J) -> J::Output {
    job.run::<Neon<false>>()
}

#[inline(always)]
pub fn prefetch_line(address: *const u8) {
    // SAFETY: a prefetch cannot fault.
    unsafe { asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) }
}

macro_rules! dot_product {
    ($name:ident, $instruction:literal) => {
        #[inline]
        #[target_feature(enable = "dotprod")]
        unsafe fn $name(mut total: int32x4_t, a: uint8x16_t, b: uint8x16_t) -> int32x4_t {
            // SAFETY: it touches only its operands.
            unsafe { asm!($instruction, inout(vreg) total, in(vreg) a, in(vreg) b, options(pure, nomem, nostack)) }
            total
        }
    };
}

dot_product!(signed_dot, "sdot {:v}.4s, {:v}.16b, {:v}.16b");
dot_product!(unsigned_dot, "udot {:v}.4s, {:v}.16b, {:v}.16b");

forward! {
    fn lane_bits(mask: uint32x4_t) -> u32 { vaddvq_u32(vandq_u32(mask, vld1q_u32([1, 2, 4, 8].as_ptr()))) }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Neon<const DOT: bool>(int32x4_t);

impl<const DOT: bool> Neon<DOT> {
    forward! {
        fn bytes(self) -> uint8x16_t { vreinterpretq_u8_s32(self.0) }
    }
}

impl<const DOT: bool> Simd for Neon<DOT> {
    type Ints = Self;
    type F32 = F32;
    type F64 = F64;
    const MANY_REGISTERS: bool = true;
}

// SAFETY: it is one register of `LANES` integers.
unsafe impl<const DOT: bool> Vector for Neon<DOT> {
    type Scalar = i32;
    const LANES: usize = 4;

    forward! {
        fn splat(value: i32) -> Self { Self(vdupq_n_s32(value)) }
        fn add(self, other: Self) -> Self { Self(vaddq_s32(self.0, other.0)) }
        fn sub(self, other: Self) -> Self { Self(vsubq_s32(self.0, other.0)) }
    }
}

impl<const DOT: bool> Ints for Neon<DOT> {
    const DOT_SHIFT: i32 = 128;
    const WIDENS_BYTES: bool = !DOT;

    forward! {
        fn min(self, other: Self) -> Self { Self(vminq_s32(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self(vandq_s32(self.0, other.0)) }
        fn xor(self, other: Self) -> Self { Self(veorq_s32(self.0, other.0)) }
        fn smallest(self) -> i32 { vminvq_s32(self.0) }
        fn at_most(self, limit: Self) -> u32 { lane_bits(vcleq_s32(self.0, limit.0)) }
        fn zip(self, other: Self) -> (Self, Self) {
            (Self(vzip1q_s32(self.0, other.0)), Self(vzip2q_s32(self.0, other.0)))
        }
        fn abs_diff(self, other: Self) -> Self { Self(vreinterpretq_s32_u8(vabdq_u8(self.bytes(), other.bytes()))) }
        fn add_dot(self, unsigned: Self, signed: Self) -> Self {
            let shifted = veorq_u8(unsigned.bytes(), vdupq_n_u8(128));
            if DOT {
                return Self(signed_dot(self.0, shifted, signed.bytes()));
            }
            let (a, b) = (vreinterpretq_s8_u8(shifted), vreinterpretq_s8_s32(signed.0));
            let low = vpaddlq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)));
            self.add(Self(vpaddq_s32(low, vpaddlq_s16(vmull_high_s8(a, b)))))
        }
        fn add_bytes(self, bytes: Self) -> Self {
            if DOT {
                return Self(unsigned_dot(self.0, bytes.bytes(), vdupq_n_u8(1)));
            }
            Self(vreinterpretq_s32_u32(vpadalq_u16(vreinterpretq_u32_s32(self.0), vpaddlq_u8(bytes.bytes()))))
        }
        fn add_squares(self, bytes: Self) -> Self {
            let bytes = bytes.bytes();
            if DOT {
                return Self(unsigned_dot(self.0, bytes, bytes));
            }
            let low = vpaddlq_u16(vmull_u8(vget_low_u8(bytes), vget_low_u8(bytes)));
            self.add(Self(vreinterpretq_s32_u32(vpaddq_u32(low, vpaddlq_u16(vmull_high_u8(bytes, bytes))))))
        }
        fn add_popcount(self, bits: Self) -> Self { self.add_bytes(Self(vreinterpretq_s32_u8(vcntq_u8(bits.bytes())))) }
    }
}

float_vector!(F32(float32x4_t): 4 x f32, vdupq_n_f32, vaddq_f32, vsubq_f32,
    |total, a, b| vfmaq_f32(total, a, b), |x| vabsq_f32(x), |x| vaddvq_f32(x));
float_vector!(F64(float64x2_t): 2 x f64, vdupq_n_f64, vaddq_f64, vsubq_f64,
    |total, a, b| vfmaq_f64(total, a, b), |x| vabsq_f64(x), |x| vaddvq_f64(x));

impl Singles for F32 {
    forward! {
        fn mul(self, other: Self) -> Self { Self(vmulq_f32(self.0, other.0)) }
        fn div(self, other: Self) -> Self { Self(vdivq_f32(self.0, other.0)) }
        fn sqrt(self) -> Self { Self(vsqrtq_f32(self.0)) }
        fn min(self, other: Self) -> Self { Self(vminq_f32(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(vmaxq_f32(self.0, other.0)) }
        fn at_most(self, limit: Self) -> u32 { lane_bits(vcleq_f32(self.0, limit.0)) }
        fn if_less(self, limit: Self, then: Self, otherwise: Self) -> Self {
            Self(vbslq_f32(vcltq_f32(self.0, limit.0), then.0, otherwise.0))
        }
        fn write_whole(self, target: &mut [i32]) -> Self {
            let whole = vcvtq_s32_f32(self.0);
            Neon::<false>(whole).write(target);
            self.sub(Self(vcvtq_f32_s32(whole)))
        }
    }
}
