//! Makes the snapshot at build time, and an isolate from it in each worker.

use std::io;
use std::sync::Arc;

use deno_core::{Extension, ExtensionFileSource, JsRuntime, JsRuntimeForSnapshot, OpState, RuntimeOptions};
use run_code_files::{FileSystem, LocalFiles};

use crate::cwd::Cwd;
use crate::{memory, ops};

/// Stack traces leave out the frames of scripts whose names start with `ext:`.
const BUNDLE: &str = "ext:shims/bundle.js";

fn extensions(bundle: Option<Arc<str>>) -> io::Result<Vec<Extension>> {
    // Until there is a run, no file can be seen. zx looks for a shell as it loads.
    let no_files: Arc<dyn FileSystem> = Arc::new(LocalFiles::new(Arc::default(), Box::new(drop))?);
    let before_the_run = Box::new(|state: &mut OpState| {
        state.put(no_files);
        state.put(Cwd::new("/".into()));
    });
    let mut shims = Extension { name: "shims", op_state_fn: Some(before_the_run), ..Extension::default() };
    if let Some(bundle) = bundle {
        shims.esm_files = vec![ExtensionFileSource::new_computed(BUNDLE, bundle)].into();
        shims.esm_entry_point = Some(BUNDLE);
    }
    let web = [deno_webidl::deno_webidl::init(), deno_web::deno_web::init(Arc::default(), None, Default::default())];
    Ok(web.into_iter().chain(ops::extensions()).chain([shims]).collect())
}

/// Evaluates the bundled shims and saves the heap. A process that has done this cannot be a worker.
pub fn create_snapshot(bundle: &str) -> io::Result<Box<[u8]>> {
    let options = RuntimeOptions { extensions: extensions(Some(bundle.into()))?, ..RuntimeOptions::default() };
    let runtime = JsRuntimeForSnapshot::try_new(options).map_err(|error| io::Error::other(error.to_string()))?;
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
    ops::modules::install_callbacks(&mut runtime);
    Ok(runtime)
}
