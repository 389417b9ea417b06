//! Makes the snapshot at build time, and an isolate from it in each worker.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use deno_core::{Extension, ExtensionFileSource, JsRuntime, JsRuntimeForSnapshot, OpState, RuntimeOptions, v8};
use run_code_files::{FileSystem, LocalFiles};

use crate::cwd::Cwd;
use crate::link::Link;
use crate::ops::poll::Poller;
use crate::shims::Entry;
use crate::{memory, ops, rehearsal};

/// Stack traces leave out the frames of scripts whose names start with `ext:`.
const BUNDLE: &str = "ext:shims/bundle.js";
/// Each module of an extension goes into the snapshot, unless it is taken out here.
const UNUSED_WEB_MODULES: [&str; 6] =
    ["global_interfaces.js", "base64.js", "filereader.js", "location.js", "compression.js", "image_data.js"];
/// V8 drops the bytecode of a function that has not run during six full collections.
const COLLECTIONS_TO_FLUSH: usize = 8;

/// In the op state of a worker, and not of the build.
pub struct Restored;

fn extensions(bundle: Option<Arc<str>>) -> io::Result<Vec<Extension>> {
    // Until there is a run, no file can be seen. zx looks for a shell as it loads.
    let no_files: Arc<dyn FileSystem> = Arc::new(LocalFiles::new(Arc::default(), Box::new(drop), Default::default())?);
    let before_the_run = Box::new(|state: &mut OpState| {
        state.put(no_files);
        state.put(Cwd::new("/".into()));
    });
    let mut shims = Extension { name: "shims", op_state_fn: Some(before_the_run), ..Extension::default() };
    if let Some(bundle) = bundle {
        shims.esm_files = vec![ExtensionFileSource::new_computed(BUNDLE, bundle)].into();
        shims.esm_entry_point = Some(BUNDLE);
    }
    let mut web = deno_web::deno_web::init(Arc::default(), None, Default::default());
    web.esm_files.to_mut().retain(|file| !UNUSED_WEB_MODULES.iter().any(|name| file.specifier.ends_with(name)));
    Ok([deno_webidl::deno_webidl::init(), web].into_iter().chain(ops::extensions()).chain([shims]).collect())
}

/// Evaluates the bundled shims and saves the heap. A process that has done this cannot be a worker.
pub fn create_snapshot(bundle: &str) -> io::Result<Box<[u8]>> {
    let options = RuntimeOptions { extensions: extensions(Some(bundle.into()))?, ..RuntimeOptions::default() };
    let mut runtime = JsRuntimeForSnapshot::try_new(options).map_err(|error| io::Error::other(error.to_string()))?;
    // So the snapshot has the bytecode that runs need, and not that which set the shims up.
    for _ in 0..COLLECTIONS_TO_FLUSH {
        runtime.v8_isolate().memory_pressure_notification(v8::MemoryPressureLevel::None);
        runtime.v8_isolate().memory_pressure_notification(v8::MemoryPressureLevel::Critical);
    }
    let (socket, _silent_supervisor) = UnixStream::pair()?;
    runtime.op_state().borrow_mut().put(Arc::new(Link::new(socket.into())?));
    runtime.op_state().borrow_mut().put(Poller::new()?);
    let entry = Entry::rehearse(&mut runtime)?;
    rehearsal::before_snapshot(&mut runtime, &entry)?;
    drop(entry);
    Ok(runtime.snapshot())
}

pub fn restore(snapshot: &'static [u8], memory_bytes: usize) -> io::Result<JsRuntime> {
    let options = RuntimeOptions {
        extensions: extensions(None)?,
        startup_snapshot: Some(snapshot),
        skip_op_registration: true,
        // Without it, `structuredClone` copies the buffers that it is told to transfer.
        shared_array_buffer_store: Some(Default::default()),
        create_params: Some(memory::isolate_params(memory_bytes)),
        ..RuntimeOptions::default()
    };
    let mut runtime = JsRuntime::try_new(options).map_err(|error| io::Error::other(error.to_string()))?;
    runtime.op_state().borrow_mut().put(Restored);
    ops::modules::install_callbacks(&mut runtime);
    Ok(runtime)
}
