//! WASI 0.1.

mod calls;
mod convert;
mod descriptors;
mod listing;
mod poll;

use std::sync::Arc;
use std::time::Instant;

use wasmtime::{Instance, Linker, Module, Store};

use crate::failure::exit_status;
use crate::files::Files;
use crate::limiter::Limiter;
use crate::{Failure, Host, Invocation};

use descriptors::Descriptors;

const ENTRY: &str = "_start";

pub struct Guest {
    args: Vec<String>,
    /// Each is `NAME=value`.
    env: Vec<String>,
    files: Files,
    descriptors: Descriptors,
    host: Arc<dyn Host>,
    limiter: Limiter,
    began: Instant,
    /// While it is set, what the policy hides is merely missing, and no refusal is reported.
    pub is_probing: bool,
}

pub async fn run(module: &Module, invocation: Invocation) -> Result<u32, Failure> {
    let (linker, mut store) = prepare(module, Files::new(&invocation)?, invocation)?;
    refuse_unknown_imports(module, &linker, &mut store)?;
    if module.get_export(ENTRY).is_none() {
        return Err(Failure::NoEntry(ENTRY));
    }
    let ran = async {
        let instance = linker.instantiate_async(&mut store, module).await?;
        call(&mut store, instance, ENTRY).await
    };
    ran.await.map_or_else(exit_status, |()| Ok(0))
}

pub async fn call(store: &mut Store<Guest>, instance: Instance, export: &str) -> wasmtime::Result<()> {
    instance.get_typed_func::<(), ()>(&mut *store, export)?.call_async(store, ()).await
}

pub fn prepare(
    module: &Module,
    files: Files,
    invocation: Invocation,
) -> Result<(Linker<Guest>, Store<Guest>), Failure> {
    let Invocation { args, env, view, stdin, host, .. } = invocation;
    let guest = Guest {
        args,
        env: env.iter().map(|(name, value)| format!("{name}={value}")).collect(),
        descriptors: Descriptors::new(stdin, files.preopens(&view)?),
        files,
        limiter: Limiter(host.clone()),
        host,
        began: Instant::now(),
        is_probing: false,
    };
    let mut store = Store::new(module.engine(), guest);
    store.limiter(|guest| &mut guest.limiter);
    let mut linker = Linker::new(module.engine());
    wasmtime_wasi::p1::wasi_snapshot_preview1::add_to_linker(&mut linker, |guest| guest).map_err(Failure::start)?;
    Ok((linker, store))
}

/// wasmtime would name only the first.
fn refuse_unknown_imports(module: &Module, linker: &Linker<Guest>, store: &mut Store<Guest>) -> Result<(), Failure> {
    let unknown = module.imports().filter(|import| linker.get_by_import(&mut *store, import).is_none());
    let names = Vec::from_iter(unknown.map(|import| format!("{}::{}", import.module(), import.name())));
    if names.is_empty() { Ok(()) } else { Err(Failure::UnknownImports(names)) }
}
