//! Text to code. An op that returns `None` has left V8's own exception pending.

use deno_core::v8::script_compiler::{self, CompileOptions, NoCacheReason, Source};
use deno_core::{OpState, op2, v8};
use run_code_transpiler::{Format, ModuleOptions};
use serde::{Deserialize, Serialize};

use super::graph;
use super::places::{LineAndColumn, SourceMaps};
use crate::fatal::while_parsing;

const COMMONJS_PARAMETERS: [&str; 5] = ["exports", "require", "module", "__filename", "__dirname"];

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeFormat {
    CommonJs,
    Module,
}

#[derive(Deserialize)]
pub struct Script {
    source: String,
    jsx: bool,
    format: Option<NodeFormat>,
    filename: String,
    url: String,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Transpilation {
    Done { code: String, format: NodeFormat },
    Failed { message: String, position: Option<LineAndColumn> },
}

#[op2]
#[serde]
pub fn op_transpile_module(state: &mut OpState, #[serde] script: Script) -> Transpilation {
    transpile_module(state.borrow_mut(), script)
}

pub fn transpile_module(maps: &mut SourceMaps, script: Script) -> Transpilation {
    let format = script.format.map(|format| match format {
        NodeFormat::CommonJs => Format::CommonJs,
        NodeFormat::Module => Format::Esm,
    });
    match while_parsing(|| run_code_transpiler::module(&script.source, ModuleOptions { jsx: script.jsx, format })) {
        Ok((transpiled, format)) => {
            let (name, format) = match format {
                Format::CommonJs => (script.filename, NodeFormat::CommonJs),
                Format::Esm => (script.url, NodeFormat::Module),
            };
            maps.insert(name, transpiled.map);
            Transpilation::Done { code: transpiled.code, format }
        }
        Err(error) => Transpilation::Failed { message: error.message, position: error.position.map(Into::into) },
    }
}

fn source<'s>(
    scope: &v8::PinScope<'s, '_>,
    code: v8::Local<'s, v8::String>,
    name: v8::Local<'s, v8::String>,
    is_module: bool,
) -> Source {
    let origin = v8::ScriptOrigin::new(scope, name.into(), 0, 0, false, -1, None, false, false, is_module, None);
    Source::new(code, Some(&origin))
}

#[op2(reentrant)]
pub fn op_compile_commonjs<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    code: v8::Local<'s, v8::String>,
    filename: v8::Local<'s, v8::String>,
) -> Option<v8::Local<'s, v8::Function>> {
    // V8 finds a parameter by the address of its name.
    let name = |text: &&str| v8::String::new_from_utf8(scope, text.as_bytes(), v8::NewStringType::Internalized);
    let parameters = COMMONJS_PARAMETERS.iter().map(name).collect::<Option<Vec<_>>>()?;
    let mut source = source(scope, code, filename, false);
    let (options, reason) = (CompileOptions::NoCompileOptions, NoCacheReason::NoReason);
    script_compiler::compile_function(scope, &mut source, &parameters, &[], options, reason)
}

#[op2(reentrant)]
pub fn op_compile_module<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    code: v8::Local<'s, v8::String>,
    url: v8::Local<'s, v8::String>,
) -> Option<v8::Local<'s, v8::Integer>> {
    let mut source = source(scope, code, url, true);
    let module = script_compiler::compile_module(scope, &mut source)?;
    graph::register(scope, module)
}
