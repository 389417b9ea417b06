//! WASI 0.2: wasmtime-wasi, with its files and standard streams replaced.

mod convert;
mod filesystem;
mod streams;

use std::sync::{Arc, Mutex};

use wasmtime::Store;
use wasmtime::component::{Component, HasSelf, Linker, ResourceTable};
use wasmtime_wasi::p2::bindings::{CommandPre, cli, filesystem as interfaces};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

pub use convert::error_code;

use crate::failure::exit_status;
use crate::files::{Directory, Files};
use crate::limiter::Limiter;
use crate::{Failure, Host, Input, Invocation, View};

struct Guest {
    context: WasiCtx,
    table: ResourceTable,
    files: Files,
    preopens: Vec<(String, Directory)>,
    stdin: Arc<Mutex<Input>>,
    host: Arc<dyn Host>,
    limiter: Limiter,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.context, table: &mut self.table }
    }
}

fn linker(component: &Component) -> wasmtime::Result<Linker<Guest>> {
    type Own = HasSelf<Guest>;
    let mut linker = Linker::new(component.engine());
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    interfaces::types::add_to_linker::<_, Own>(&mut linker, |guest| guest)?;
    interfaces::preopens::add_to_linker::<_, Own>(&mut linker, |guest| guest)?;
    cli::stdin::add_to_linker::<_, Own>(&mut linker, |guest| guest)?;
    cli::stdout::add_to_linker::<_, Own>(&mut linker, |guest| guest)?;
    cli::stderr::add_to_linker::<_, Own>(&mut linker, |guest| guest)?;
    Ok(linker)
}

pub async fn run(component: &Component, invocation: Invocation) -> Result<u32, Failure> {
    let linked = linker(component).and_then(|linker| linker.instantiate_pre(component)).map_err(Failure::start)?;
    let command = CommandPre::new(linked).map_err(|_| Failure::NoEntry("wasi:cli/run@0.2"))?;

    let files = Files::new(&invocation)?;
    let Invocation { args, env, view, stdin, host, .. } = invocation;
    let mut context = WasiCtx::builder();
    context.args(&args).envs(&env).allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
    if let View::Real { cwd } = &view {
        context.initial_cwd(cwd.to_string_lossy());
    }
    let guest = Guest {
        context: context.build(),
        table: ResourceTable::new(),
        preopens: files.preopens(&view)?,
        files,
        stdin: Arc::new(Mutex::new(stdin)),
        limiter: Limiter(host.clone()),
        host,
    };
    let mut store = Store::new(component.engine(), guest);
    store.limiter(|guest| &mut guest.limiter);
    let ran = async { command.instantiate_async(&mut store).await?.wasi_cli_run().call_run(&mut store).await };
    ran.await.map_or_else(exit_status, |outcome| Ok(outcome.is_err().into()))
}
