//! Hot inner steps of the methods on pictures, which are written in Python.

pub mod boxes;
pub mod extrema;
pub mod grouped;
pub mod patches;
pub mod resample;
