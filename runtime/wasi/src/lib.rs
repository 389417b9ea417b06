//! Compiles WASI programs, and runs them on the files of a run.
//!
//! wasmtime-wasi reaches files through descriptors of its own, past any policy. So every call that takes a path
//! or a descriptor is implemented here, on [`FileSystem`]; the rest of WASI 0.2 is wasmtime-wasi's.

mod engine;
mod failure;
mod files;
mod limiter;
mod preview1;
mod preview2;
mod ruby;
mod stdio;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use run_code_files::FileSystem;
use run_code_policy::{Denial, Policy};
use wasmtime::Module;
use wasmtime::component::Component;

pub use engine::{compile, module_config};
pub use failure::Failure;
pub use stdio::{Input, Output};

/// What a program tells the run that it belongs to. It is called on the program's thread.
pub trait Host: Send + Sync {
    fn write(&self, output: Output, bytes: &[u8]);
    /// The program is about to take this much more memory. Past the run's limit, this need not return.
    fn grow(&self, bytes: usize);
    /// The program itself hears only `EACCES`.
    fn denied(&self, denial: &Denial);
}

pub struct Invocation {
    /// Beginning with the program's name.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub view: View,
    pub stdin: Input,
    pub files: Arc<dyn FileSystem>,
    /// The one behind `files`. It is asked only to spare the receipt refusals that the program did not earn.
    pub policy: Arc<Policy>,
    pub host: Arc<dyn Host>,
}

/// Where a program finds files. The policy holds either way.
pub enum View {
    /// At their real paths, and relative to this directory.
    Real { cwd: PathBuf },
    /// Each of these directories under its name.
    Preopens(Vec<(String, PathBuf)>),
}

pub enum Program {
    /// WASI 0.1.
    Module(Module),
    /// WASI 0.2.
    Component(Component),
}

impl Program {
    /// `None` if the code was compiled for another processor, or cannot be mapped.
    ///
    /// # Safety
    ///
    /// `code` is run as machine code. It must hold what [`compile`] gave, and not change while the program lives.
    pub unsafe fn load(code: &File) -> Option<Self> {
        let (engine, file) = (engine::for_modules().ok()?, code.try_clone().ok()?);
        // SAFETY: the caller vouches for the file.
        if let Ok(module) = unsafe { Module::deserialize_open_file(&engine, file) } {
            return Some(Self::Module(module));
        }
        // wasmtime maps a component only from a path, and the cache has none in the jail.
        let mut bytes = vec![0; usize::try_from(code.metadata().ok()?.len()).ok()?];
        code.read_exact_at(&mut bytes, 0).ok()?;
        // SAFETY: as above.
        unsafe { Component::deserialize(&engine::for_components().ok()?, bytes) }.ok().map(Self::Component)
    }

    /// Blocks until the program ends, and gives its exit status. Only ending the process stops it earlier.
    pub fn run(&self, invocation: Invocation) -> Result<u32, Failure> {
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let executor = executor.map_err(|error| Failure::Start(error.to_string()))?;
        executor.block_on(async {
            match self {
                Self::Module(module) if ruby::is_library(module) => ruby::run(module, invocation).await,
                Self::Module(module) => preview1::run(module, invocation).await,
                Self::Component(component) => preview2::run(component, invocation).await,
            }
        })
    }
}
