//! End-to-end tests of the binary.

mod cleanup;
mod command_line;
mod fetch;
mod limits;
mod native_memory;
mod results;
mod serve;
mod server;
mod shell;
mod support;
mod walls;
