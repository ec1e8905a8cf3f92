//! AVX-512 with VNNI. VPOPCNTDQ came a generation later, so it is optional.

use std::arch::x86_64::*;

use super::{Floats, Ints, Job, NIBBLE_ONES, Simd, Singles, Vector};

/// # Safety
/// The CPU must have the enabled features.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx512vpopcntdq,bmi1,bmi2,popcnt")]
pub unsafe fn run_with_popcount<J: Job>(job: J) -> J::Output {
    job.run::<Avx512<true>>()
}

/// # Safety
/// The CPU must have the enabled features.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,bmi1,bmi2,popcnt")]
pub unsafe fn run<J: Job>(job: J) -> J::Output {
    job.run::<Avx512<false>>()
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Avx512<const POPCOUNT: bool>(__m512i);

impl<const POPCOUNT: bool> Simd for Avx512<POPCOUNT> {
    type Ints = Self;
    type F32 = F32;
    type F64 = F64;
    const MANY_REGISTERS: bool = true;
}

// SAFETY: it is one register of `LANES` integers.
unsafe impl<const POPCOUNT: bool> Vector for Avx512<POPCOUNT> {
    type Scalar = i32;
    const LANES: usize = 16;

    forward! {
        fn splat(value: i32) -> Self { Self(_mm512_set1_epi32(value)) }
        fn add(self, other: Self) -> Self { Self(_mm512_add_epi32(self.0, other.0)) }
        fn sub(self, other: Self) -> Self { Self(_mm512_sub_epi32(self.0, other.0)) }
    }
}

impl<const POPCOUNT: bool> Ints for Avx512<POPCOUNT> {
    const COUNTS_BY_LOOK_UP: bool = !POPCOUNT;

    forward! {
        fn min(self, other: Self) -> Self { Self(_mm512_min_epi32(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self(_mm512_and_si512(self.0, other.0)) }
        fn xor(self, other: Self) -> Self { Self(_mm512_xor_si512(self.0, other.0)) }
        fn smallest(self) -> i32 { _mm512_reduce_min_epi32(self.0) }
        fn at_most(self, limit: Self) -> u32 { _mm512_cmple_epi32_mask(self.0, limit.0).into() }
        fn zip(self, other: Self) -> (Self, Self) {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            let first = _mm512_permutex2var_epi32(self.0, low, other.0);
            (Self(first), Self(_mm512_permutex2var_epi32(self.0, high, other.0)))
        }
        fn abs_diff(self, other: Self) -> Self {
            Self(_mm512_sub_epi8(_mm512_max_epu8(self.0, other.0), _mm512_min_epu8(self.0, other.0)))
        }
        fn add_dot(self, unsigned: Self, signed: Self) -> Self {
            Self(_mm512_dpbusd_epi32(self.0, unsigned.0, signed.0))
        }
        fn add_popcount(self, bits: Self) -> Self {
            if POPCOUNT {
                return self.add(Self(_mm512_popcnt_epi32(bits.0)));
            }
            let ones = |bits: Self| bits.and(Self::splat(0x0f0f_0f0f)).look_up(&NIBBLE_ONES);
            self.add_bytes(ones(bits).add(ones(Self(_mm512_srli_epi16::<4>(bits.0)))))
        }
        fn look_up(self, table: &[u8; 16]) -> Self {
            Self(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(bytemuck::cast(*table)), self.0))
        }
    }
}

float_vector!(F32(__m512): 16 x f32, _mm512_set1_ps, _mm512_add_ps, _mm512_sub_ps,
    |total, a, b| _mm512_fmadd_ps(a, b, total), |x| _mm512_abs_ps(x), |x| _mm512_reduce_add_ps(x));
float_vector!(F64(__m512d): 8 x f64, _mm512_set1_pd, _mm512_add_pd, _mm512_sub_pd,
    |total, a, b| _mm512_fmadd_pd(a, b, total), |x| _mm512_abs_pd(x), |x| _mm512_reduce_add_pd(x));

impl Singles for F32 {
    forward! {
        fn mul(self, other: Self) -> Self { Self(_mm512_mul_ps(self.0, other.0)) }
        fn div(self, other: Self) -> Self { Self(_mm512_div_ps(self.0, other.0)) }
        fn sqrt(self) -> Self { Self(_mm512_sqrt_ps(self.0)) }
        fn min(self, other: Self) -> Self { Self(_mm512_min_ps(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_ps(self.0, other.0)) }
        fn at_most(self, limit: Self) -> u32 { _mm512_cmp_ps_mask::<_CMP_LE_OQ>(self.0, limit.0).into() }
        fn if_less(self, limit: Self, then: Self, otherwise: Self) -> Self {
            Self(_mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, limit.0), otherwise.0, then.0))
        }
        fn write_whole(self, target: &mut [i32]) -> Self {
            let whole = _mm512_cvttps_epi32(self.0);
            Avx512::<false>(whole).write(target);
            self.sub(Self(_mm512_cvtepi32_ps(whole)))
        }
    }
}
