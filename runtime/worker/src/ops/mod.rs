//! What the shims can call, one module for each capability.

mod command;
mod crypto;
mod encoding;
mod fetch;
pub mod fs;
mod hash;
pub mod modules;
mod os;
mod owned;
pub mod pipe;
pub mod poll;
mod process;
pub mod run;
mod socket;
mod tls;
mod vm;
mod walls;
mod wasi;
mod zlib;

pub fn extensions() -> Vec<deno_core::Extension> {
    vec![
        command::command::init(),
        crypto::crypto::init(),
        encoding::encoding::init(),
        crate::engine::engine::init(),
        fetch::fetch::init(),
        fs::fs::init(),
        hash::hash::init(),
        modules::modules::init(),
        os::os::init(),
        pipe::pipe::init(),
        poll::poll::init(),
        process::process::init(),
        run::run::init(),
        walls::walls::init(),
        socket::socket::init(),
        tls::tls::init(),
        vm::vm::init(),
        wasi::wasi::init(),
        zlib::zlib::init(),
    ]
}
