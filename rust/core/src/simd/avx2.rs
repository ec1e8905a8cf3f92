//! AVX2 with FMA, and optionally the byte dot product of AVX-VNNI.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Floats, Ints, Job, NIBBLE_ONES, Simd, Singles, Vector};

/// # Safety
/// The CPU must have the enabled features.
#[target_feature(enable = "avx2,fma,avxvnni,bmi1,bmi2,popcnt")]
pub unsafe fn run_with_vnni<J: Job>(job: J) -> J::Output {
    job.run::<Avx2<true>>()
}

/// # Safety
/// The CPU must have the enabled features.
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
pub unsafe fn run<J: Job>(job: J) -> J::Output {
    job.run::<Avx2<false>>()
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Avx2<const VNNI: bool>(__m256i);

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    type Ints = Self;
    type F32 = F32;
    type F64 = F64;
    const MANY_REGISTERS: bool = false;
    const DROPS_PREFETCHES: bool = !VNNI;
}

// SAFETY: it is one register of `LANES` integers.
unsafe impl<const VNNI: bool> Vector for Avx2<VNNI> {
    type Scalar = i32;
    const LANES: usize = 8;

    forward! {
        fn splat(value: i32) -> Self { Self(_mm256_set1_epi32(value)) }
        fn add(self, other: Self) -> Self { Self(_mm256_add_epi32(self.0, other.0)) }
        fn sub(self, other: Self) -> Self { Self(_mm256_sub_epi32(self.0, other.0)) }
    }
}

impl<const VNNI: bool> Ints for Avx2<VNNI> {
    // `maddubs` would saturate, so even and odd bytes are widened and multiplied apart.
    const SPLITS_WORDS: bool = !VNNI;
    const COUNTS_BY_LOOK_UP: bool = true;

    forward! {
        fn min(self, other: Self) -> Self { Self(_mm256_min_epi32(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self(_mm256_and_si256(self.0, other.0)) }
        fn xor(self, other: Self) -> Self { Self(_mm256_xor_si256(self.0, other.0)) }
        fn smallest(self) -> i32 { transmute::<__m256i, [i32; 8]>(self.0).into_iter().fold(i32::MAX, i32::min) }
        fn at_most(self, limit: Self) -> u32 {
            _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(self.0, limit.0))) as u32 ^ 0xff
        }
        fn zip(self, other: Self) -> (Self, Self) {
            let (low, high) = (_mm256_unpacklo_epi32(self.0, other.0), _mm256_unpackhi_epi32(self.0, other.0));
            let first = _mm256_permute2x128_si256::<0x20>(low, high);
            (Self(first), Self(_mm256_permute2x128_si256::<0x31>(low, high)))
        }
        fn abs_diff(self, other: Self) -> Self {
            Self(_mm256_sub_epi8(_mm256_max_epu8(self.0, other.0), _mm256_min_epu8(self.0, other.0)))
        }
        fn add_dot(self, unsigned: Self, signed: Self) -> Self {
            if VNNI {
                return Self(_mm256_dpbusd_avx_epi32(self.0, unsigned.0, signed.0));
            }
            let even = _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(signed.0));
            self.add_half_dot(unsigned.half(0), Self(even))
                .add_half_dot(unsigned.half(1), Self(_mm256_srai_epi16::<8>(signed.0)))
        }
        fn half(self, nth: usize) -> Self {
            match nth {
                _ if VNNI => self,
                0 => self.and(Self::splat(0x00ff_00ff)),
                _ => Self(_mm256_srli_epi16::<8>(self.0)),
            }
        }
        fn add_half_dot(self, unsigned: Self, signed: Self) -> Self {
            if VNNI { self.add_dot(unsigned, signed) } else { self.add(Self(_mm256_madd_epi16(unsigned.0, signed.0))) }
        }
        fn add_doubled_dot(self, unsigned: Self, signed: Self) -> Self {
            self.add(Self(_mm256_madd_epi16(_mm256_maddubs_epi16(unsigned.0, signed.0), _mm256_set1_epi16(2))))
        }
        fn look_up(self, table: &[u8; 16]) -> Self {
            Self(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytemuck::cast(*table)), self.0))
        }
        fn add_bytes(self, bytes: Self) -> Self {
            let ones = _mm256_set1_epi8(1);
            if VNNI {
                return self.add_dot(bytes, Self(ones));
            }
            self.add(Self(_mm256_madd_epi16(_mm256_maddubs_epi16(bytes.0, ones), _mm256_set1_epi16(1))))
        }
        fn add_popcount(self, bits: Self) -> Self {
            let ones = |bits: Self| bits.and(Self::splat(0x0f0f_0f0f)).look_up(&NIBBLE_ONES);
            self.add_bytes(ones(bits).add(ones(Self(_mm256_srli_epi16::<4>(bits.0)))))
        }
    }
}

float_vector!(F32(__m256): 8 x f32, _mm256_set1_ps, _mm256_add_ps, _mm256_sub_ps,
|total, a, b| _mm256_fmadd_ps(a, b, total), |x| _mm256_andnot_ps(_mm256_set1_ps(-0.0), x), |x| {
    let quad = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps::<1>(x));
    let pair = _mm_add_ps(quad, _mm_movehl_ps(quad, quad));
    _mm_cvtss_f32(_mm_add_ss(pair, _mm_movehdup_ps(pair)))
});
float_vector!(F64(__m256d): 4 x f64, _mm256_set1_pd, _mm256_add_pd, _mm256_sub_pd,
|total, a, b| _mm256_fmadd_pd(a, b, total), |x| _mm256_andnot_pd(_mm256_set1_pd(-0.0), x), |x| {
    let pair = _mm_add_pd(_mm256_castpd256_pd128(x), _mm256_extractf128_pd::<1>(x));
    _mm_cvtsd_f64(_mm_add_sd(pair, _mm_unpackhi_pd(pair, pair)))
});

impl Singles for F32 {
    forward! {
        fn mul(self, other: Self) -> Self { Self(_mm256_mul_ps(self.0, other.0)) }
        fn div(self, other: Self) -> Self { Self(_mm256_div_ps(self.0, other.0)) }
        fn sqrt(self) -> Self { Self(_mm256_sqrt_ps(self.0)) }
        fn min(self, other: Self) -> Self { Self(_mm256_min_ps(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_ps(self.0, other.0)) }
        fn at_most(self, limit: Self) -> u32 { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(self.0, limit.0)) as u32 }
        fn if_less(self, limit: Self, then: Self, otherwise: Self) -> Self {
            Self(_mm256_blendv_ps(otherwise.0, then.0, _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, limit.0)))
        }
        fn write_whole(self, target: &mut [i32]) -> Self {
            let whole = _mm256_cvttps_epi32(self.0);
            Avx2::<false>(whole).write(target);
            self.sub(Self(_mm256_cvtepi32_ps(whole)))
        }
    }
}
