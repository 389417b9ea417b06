//! End-to-end tests of the binary.

mod cleanup;
mod code_cache;
mod command_line;
mod engines;
mod exec;
mod fetch;
mod grants;
mod jobs;
mod library;
mod limits;
mod load;
mod logging;
mod native_memory;
mod packages;
mod registry;
mod results;
mod serve;
mod serve_exec;
mod shell;
mod sites;
mod state;
mod tsconfig;
mod unfinished;
mod unsandboxed;
mod walls;
