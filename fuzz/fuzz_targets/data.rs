#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kestrel_fuzz::data(bytes));
