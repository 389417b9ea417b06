//! End-to-end tests of the binary.

mod cleanup;
mod code_cache;
mod command_line;
mod fetch;
mod library;
mod limits;
mod native_memory;
mod packages;
mod registry;
mod results;
mod serve;
mod server;
mod shell;
mod sites;
mod support;
mod unsandboxed;
mod walls;
