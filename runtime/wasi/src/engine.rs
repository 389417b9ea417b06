//! wasmtime's settings, which the builder and the worker must agree on.

use wasmtime::{Config, Engine};

/// What a native program has on Linux. Interpreters recurse deeply.
const GUEST_STACK_BYTES: usize = 8 << 20;
const HOST_STACK_BYTES: usize = 2 << 20;
const MAGIC: &[u8] = b"\0asm";
/// The last two of the header's eight bytes.
const COMPONENT_LAYER: &[u8] = &[1, 0];

pub fn module_config() -> Config {
    let mut config = Config::new();
    config.max_wasm_stack(GUEST_STACK_BYTES).async_stack_size(GUEST_STACK_BYTES + HOST_STACK_BYTES);
    // Backtraces follow frame pointers, and registering the tables would slow each start.
    config.native_unwind_info(false);
    config
}

pub fn for_modules() -> wasmtime::Result<Engine> {
    Engine::new(&module_config())
}

pub fn for_components() -> wasmtime::Result<Engine> {
    // For code that is not mapped from a file this takes `memfd_create`, which a worker lacks.
    Engine::new(module_config().memory_init_cow(false))
}

/// Compiles a module or a component on all cores, and runs none of it.
///
/// # Errors
///
/// With what is wrong with the program, worded to follow its name.
pub fn compile(source: &[u8]) -> Result<Vec<u8>, String> {
    if !source.starts_with(MAGIC) {
        let is_text = [b"(", b";"].iter().any(|start| source.trim_ascii_start().starts_with(*start));
        return Err(match is_text {
            true => "is in WebAssembly's text format; assemble it first, with wat2wasm or `wasm-tools parse`".into(),
            false => "is not WebAssembly: it does not begin with \\0asm".into(),
        });
    }
    let compiled = match source.get(6..8) {
        Some(COMPONENT_LAYER) => for_components().and_then(|engine| engine.precompile_component(source)),
        _ => for_modules().and_then(|engine| engine.precompile_module(source)),
    };
    compiled
        .map_err(|error| format!("is not valid WebAssembly, or needs a feature that is off: {}", error.root_cause()))
}
