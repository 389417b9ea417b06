use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use run_code_files::FileSystem;
use run_code_policy::Denial;
use run_code_protocol::worker::FromWorker;
use run_code_resolver::{PackageScope, PackageType, Request, ResolveError, Resolved, Resolver};
use serde::Serialize;

use crate::link::Link;

thread_local!(static IS_PROBING: Cell<bool> = const { Cell::new(false) });

/// Whether the file call in progress is the resolver's. It looks in every directory up to the root,
/// and a refusal on the way does not belong in the receipt.
pub fn is_probing() -> bool {
    IS_PROBING.get()
}

pub fn probing<T>(look: impl FnOnce() -> T) -> T {
    IS_PROBING.set(true);
    let found = look();
    IS_PROBING.set(false);
    found
}

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Resolution {
    Found { path: String },
    Missing { absent_package: Option<String>, hint: Option<String> },
    Denied { denial: Box<Denial>, path: String },
    Invalid { code: &'static str, message: String },
}

#[derive(Serialize)]
pub struct Scope {
    manifest: String,
    format: Option<&'static str>,
}

impl From<Result<Resolved, ResolveError>> for Resolution {
    fn from(resolved: Result<Resolved, ResolveError>) -> Self {
        match resolved {
            Ok(Resolved::File(path)) => Self::Found { path: text(&path) },
            Ok(Resolved::Builtin(path)) => Self::Found { path },
            Err(ResolveError::Missing { absent_package, hint }) => Self::Missing { absent_package, hint },
            Err(ResolveError::Denied { denial, path }) => Self::Denied { denial, path: text(&path) },
            Err(ResolveError::Invalid(fault)) => Self::Invalid { code: fault.code(), message: fault.to_string() },
        }
    }
}

impl From<PackageScope> for Scope {
    fn from(scope: PackageScope) -> Self {
        let format = scope.package_type.map(|package_type| match package_type {
            PackageType::CommonJs => "commonjs",
            PackageType::Module => "module",
        });
        Self { manifest: text(&scope.manifest), format }
    }
}

/// Made on first use, since most snippets import no file.
pub fn resolver(state: &mut OpState) -> Result<&mut Resolver, JsErrorBox> {
    if !state.has::<Resolver>() {
        let files = state.try_borrow::<Arc<dyn FileSystem>>().cloned();
        state.put(Resolver::new(files.ok_or_else(|| JsErrorBox::generic("no run has started"))?));
    }
    Ok(state.borrow_mut())
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

#[op2]
#[serde]
pub fn op_resolve_module(state: &mut OpState, #[serde] request: Request) -> Result<Resolution, JsErrorBox> {
    let resolver = resolver(state)?;
    let resolution = probing(|| resolver.resolve(&request)).into();
    if let Resolution::Denied { denial, .. } = &resolution {
        state.borrow::<Arc<Link>>().send(&FromWorker::Denied(denial.clone()), &[]);
    }
    Ok(resolution)
}

#[op2]
#[serde]
pub fn op_package_scope(state: &mut OpState, #[string] file: &str) -> Result<Option<Scope>, JsErrorBox> {
    let resolver = resolver(state)?;
    Ok(probing(|| resolver.package_scope(Path::new(file))).map(Scope::from))
}

#[op2(fast)]
pub fn op_forget_resolutions(state: &mut OpState) {
    if let Some(resolver) = state.try_borrow_mut::<Resolver>() {
        resolver.forget();
    }
}
