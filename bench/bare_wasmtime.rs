//! The least that runs a WASI module in the product's wasmtime, with its settings: no policy, jail or cache.
//!
//! `bare-wasmtime compile MODULE CODE`, then `bare-wasmtime run CODE ARGS...`.

use wasmtime::{Engine, Linker, Module, Result, Store, bail};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtx};

fn main() -> Result<()> {
    let engine = Engine::new(&run_code_wasi::module_config())?;
    let args = Vec::from_iter(std::env::args().skip(1));
    let (code, args) = match &args[..] {
        [verb, module, code] if verb == "compile" => {
            return Ok(std::fs::write(code, engine.precompile_module(&std::fs::read(module)?)?)?);
        }
        [verb, code, ..] if verb == "run" => (code, &args[1..]),
        _ => bail!("usage: bare-wasmtime compile MODULE CODE | run CODE ARGS..."),
    };
    // SAFETY: the benchmark passes what `compile` wrote.
    let module = unsafe { Module::deserialize_file(&engine, code) }?;
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |context| context)?;
    let mut context = WasiCtx::builder();
    context.allow_blocking_current_thread(true).inherit_stdio().args(args);
    context.env("PWD", std::env::current_dir()?.to_string_lossy());
    context.preopened_dir("/", "/", FsPerms::ReadWrite)?;
    let mut store = Store::new(&engine, context.build_p1());
    let start = linker.instantiate(&mut store, &module)?.get_typed_func::<(), ()>(&mut store, "_start")?;
    start.call(&mut store, ()).or_else(|error| std::process::exit(error.downcast::<I32Exit>()?.0))
}
