//! Text to code. An op that returns `None` has left V8's own exception pending.

use deno_core::{OpState, op2, v8};
use run_code_transpiler::{CompilerOptions, Format, ModuleOptions};
use serde::{Deserialize, Serialize};

use super::graph;
use super::places::{LineAndColumn, SourceMaps};
use crate::fatal::while_parsing;
use crate::{code_cache, tsconfig};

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
    pub filename: String,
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
    let options = super::resolver(state).map(|resolver| tsconfig::for_file(resolver, &script.filename));
    transpile_module(state.borrow_mut(), options.unwrap_or_default(), script)
}

pub fn transpile_module(maps: &mut SourceMaps, options: CompilerOptions, script: Script) -> Transpilation {
    let format = script.format.map(|format| match format {
        NodeFormat::CommonJs => Format::CommonJs,
        NodeFormat::Module => Format::Esm,
    });
    match while_parsing(|| {
        run_code_transpiler::module(&script.source, ModuleOptions { jsx: script.jsx, format }, &options)
    }) {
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

#[op2(reentrant)]
pub fn op_compile_commonjs<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    code: v8::Local<'s, v8::String>,
    filename: v8::Local<'s, v8::String>,
) -> Option<v8::Local<'s, v8::Function>> {
    code_cache::compile(scope, code, filename)
}

#[op2(reentrant)]
pub fn op_compile_module<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    code: v8::Local<'s, v8::String>,
    url: v8::Local<'s, v8::String>,
) -> Option<v8::Local<'s, v8::Integer>> {
    let module = code_cache::compile(scope, code, url)?;
    graph::register(scope, module)
}
