//! End-to-end tests of the binary.

mod fetch;
mod support;
