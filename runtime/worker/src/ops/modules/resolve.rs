use std::path::Path;
use std::sync::Arc;

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use run_code_files::FileSystem;
use run_code_packages::{PackageType, Request, ResolveError, Resolved, Resolver};
use serde::Serialize;

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Resolution {
    Found { path: String },
    Missing { absent_package: Option<String>, hint: Option<String> },
    Denied { reason: String, path: String },
    Invalid { code: &'static str, message: String },
}

#[derive(Serialize)]
pub struct Scope {
    manifest: String,
    format: Option<&'static str>,
}

/// Made on first use, since most snippets import no file.
fn resolver(state: &mut OpState) -> Result<&mut Resolver, JsErrorBox> {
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
    Ok(match resolver(state)?.resolve(&request) {
        Ok(Resolved::File(path)) => Resolution::Found { path: text(&path) },
        Ok(Resolved::Builtin(path)) => Resolution::Found { path },
        Err(ResolveError::Missing { absent_package, hint }) => Resolution::Missing { absent_package, hint },
        Err(ResolveError::Denied { reason, path }) => Resolution::Denied { reason, path: text(&path) },
        Err(ResolveError::Invalid(fault)) => Resolution::Invalid { code: fault.code(), message: fault.to_string() },
    })
}

#[op2]
#[serde]
pub fn op_package_scope(state: &mut OpState, #[string] file: &str) -> Result<Option<Scope>, JsErrorBox> {
    Ok(resolver(state)?.package_scope(Path::new(file)).map(|scope| Scope {
        manifest: text(&scope.manifest),
        format: scope.package_type.map(|package_type| match package_type {
            PackageType::CommonJs => "commonjs",
            PackageType::Module => "module",
        }),
    }))
}

#[op2(fast)]
pub fn op_forget_resolutions(state: &mut OpState) {
    if let Some(resolver) = state.try_borrow_mut::<Resolver>() {
        resolver.forget();
    }
}
