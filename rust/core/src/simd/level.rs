//! Which instruction set is in use.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::Job;
use crate::{Error, Result, require};

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level(u8);

/// Lists the levels, best first: name, test, and an entry point that is safe to call if the test passes.
macro_rules! levels {
    ($($number:literal: $name:literal if $present:expr => $entry:path,)*) => {
        fn detect() -> Vec<(Level, &'static str)> {
            let levels = [$(($number, $name, $present),)* (PORTABLE, "portable", true)];
            levels.into_iter().filter(|level| level.2).map(|(number, name, _)| (Level(number), name)).collect()
        }

        #[inline]
        pub fn run<J: Job>(job: J) -> J::Output {
            match Level::current().0 {
                // SAFETY: every `Level` comes from `detect`, which has run this level's test.
                $($number => unsafe { $entry(job) },)*
                _ => super::portable::run(job),
            }
        }
    };
}

const UNDECIDED: u8 = 0;
const PORTABLE: u8 = 1;

#[cfg(target_arch = "x86_64")]
macro_rules! has {
    ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
}

#[cfg(target_arch = "x86_64")]
fn has_avx2() -> bool {
    has!("avx2", "fma", "bmi1", "bmi2", "popcnt")
}

#[cfg(target_arch = "x86_64")]
fn has_avx512() -> bool {
    has_avx2() && has!("avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni")
}

#[cfg(target_arch = "x86_64")]
levels! {
    6: "avx512" if has_avx512() && has!("avx512vpopcntdq") => super::avx512::run_with_popcount,
    5: "avx512-vnni" if has_avx512() => super::avx512::run,
    4: "avx-vnni" if has_avx2() && has!("avxvnni") => super::avx2::run_with_vnni,
    3: "avx2" if has_avx2() => super::avx2::run,
    2: "popcnt" if has!("sse4.2", "popcnt") => super::portable::run_with_popcount,
}

#[cfg(target_arch = "aarch64")]
levels! {
    3: "neon-dot" if std::arch::is_aarch64_feature_detected!("dotprod") => super::neon::run_with_dot,
    2: "neon" if std::arch::is_aarch64_feature_detected!("neon") => super::neon::run,
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
levels! {}

static CURRENT: AtomicU8 = AtomicU8::new(UNDECIDED);

impl Level {
    /// The level of the whole process: the best, unless [`Self::select`] came first.
    #[inline]
    pub fn current() -> Self {
        match CURRENT.load(Relaxed) {
            UNDECIDED => Self::available()[0].set_if_undecided(),
            number => Self(number),
        }
    }

    /// Best first.
    pub fn available() -> Vec<Self> {
        detect().into_iter().map(|(level, _)| level).collect()
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::available().into_iter().find(|level| level.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::available().into_iter().map(Self::name).collect();
            Error::Invalid(format!("this CPU has no level {name:?}; it has {}", names.join(", ")))
        })
    }

    pub fn name(self) -> &'static str {
        detect().into_iter().find(|&(level, _)| level == self).expect("levels come from `detect`").1
    }

    /// Makes this the level of the whole process, unless another is in use already.
    pub fn select(self) -> Result<()> {
        let current = self.set_if_undecided();
        require!(current == self, "the level {:?} is in use already", current.name());
        Ok(())
    }

    /// Replaces the level in use, so that one process can test them all.
    ///
    /// # Safety
    /// No other call into this crate may be under way, on any thread. A scan lays out its queries for one
    /// level, and another level would read past their end.
    pub unsafe fn replace_current(self) {
        CURRENT.store(self.0, Relaxed);
    }

    /// Returns the level that is then in use.
    #[cold]
    fn set_if_undecided(self) -> Self {
        CURRENT.compare_exchange(UNDECIDED, self.0, Relaxed, Relaxed).map_or_else(Self, |_| self)
    }
}

#[cfg(test)]
mod tests {
    use super::Level;

    #[test]
    fn the_level_in_use_cannot_be_changed_safely() {
        let current = Level::current();
        for level in Level::available() {
            assert_eq!(level.select().is_ok(), level == current);
            assert_eq!(Level::current(), current);
        }
    }
}
