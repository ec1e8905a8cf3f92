//! Feeds arbitrary bytes to the file reader, and uses whatever it accepts. Run by `make fuzz`.

#![no_main]

#[path = "../../core/tests/index_file/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = exercise::exercise(bytes);
});
