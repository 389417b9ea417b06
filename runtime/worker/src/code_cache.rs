//! Compiles modules, from the supervisor's cache where it has them; and is the builder that fills it.

use std::sync::Arc;

use deno_core::JsRuntime;
use deno_core::v8::script_compiler::{self, CachedData, CompileOptions, NoCacheReason, Source};
use deno_core::v8::{self, NewStringType, ValueView, ValueViewData};
use run_code_protocol::code::{self, Bytes, CACHED_SOURCE_BYTES, Form, SourceText};
use run_code_protocol::worker::FromWorker;

use crate::link::Link;

const COMMONJS_PARAMETERS: [&str; 5] = ["exports", "require", "module", "__filename", "__dirname"];

type Text<'s> = v8::Local<'s, v8::String>;

/// What text compiles to. `None` leaves V8's exception pending.
pub trait Unit: Sized {
    const IS_MODULE: bool;

    fn compile<'s>(
        scope: &v8::PinScope<'s, '_>,
        source: &mut Source,
        options: CompileOptions,
    ) -> Option<v8::Local<'s, Self>>;
}

impl Unit for v8::Function {
    const IS_MODULE: bool = false;

    fn compile<'s>(
        scope: &v8::PinScope<'s, '_>,
        source: &mut Source,
        options: CompileOptions,
    ) -> Option<v8::Local<'s, Self>> {
        // V8 finds a parameter by the address of its name.
        let name = |text: &&str| v8::String::new_from_utf8(scope, text.as_bytes(), NewStringType::Internalized);
        let parameters = COMMONJS_PARAMETERS.iter().map(name).collect::<Option<Vec<_>>>()?;
        script_compiler::compile_function(scope, source, &parameters, &[], options, NoCacheReason::NoReason)
    }
}

impl Unit for v8::Module {
    const IS_MODULE: bool = true;

    fn compile<'s>(
        scope: &v8::PinScope<'s, '_>,
        source: &mut Source,
        options: CompileOptions,
    ) -> Option<v8::Local<'s, Self>> {
        script_compiler::compile_module2(scope, source, options, NoCacheReason::NoReason)
    }
}

fn compile_with<'s, U: Unit>(
    scope: &v8::PinScope<'s, '_>,
    text: Text<'s>,
    name: Text<'s>,
    cached: Option<&[u8]>,
) -> Option<v8::Local<'s, U>> {
    let origin = v8::ScriptOrigin::new(scope, name.into(), 0, 0, false, -1, None, false, false, U::IS_MODULE, None);
    match cached {
        // V8 compiles the text if it finds that the data is not for this V8.
        Some(data) => {
            let mut source = Source::new_with_cached_data(text, Some(&origin), CachedData::new(data));
            U::compile(scope, &mut source, CompileOptions::ConsumeCodeCache)
        }
        None => U::compile(scope, &mut Source::new(text, Some(&origin)), CompileOptions::NoCompileOptions),
    }
}

fn with_bytes<U: Unit, T>(scope: &mut v8::PinScope, text: Text, look: impl FnOnce(Form, &[u8]) -> T) -> T {
    let form = |is_wide| Form { is_module: U::IS_MODULE, is_wide };
    match ValueView::new(scope, text).data() {
        ValueViewData::OneByte(bytes) => look(form(false), bytes),
        ValueViewData::TwoByte(units) => look(form(true), bytemuck::cast_slice(units)),
    }
}

pub fn compile<'s, U: Unit>(
    scope: &mut v8::PinScope<'s, '_>,
    text: Text<'s>,
    name: Text<'s>,
) -> Option<v8::Local<'s, U>> {
    if !CACHED_SOURCE_BYTES.contains(&text.length()) {
        return compile_with(scope, text, name, None);
    }
    let link = JsRuntime::op_state_from(scope).borrow().borrow::<Arc<Link>>().clone();
    let cached = link.cached_code(with_bytes::<U, _>(scope, text, code::digest));
    let compiled = compile_with(scope, text, name, cached.as_deref())?;
    if cached.is_none() {
        let source = with_bytes::<U, _>(scope, text, |form, bytes| SourceText { form, text: Bytes(bytes.to_vec()) });
        link.send(&FromWorker::Uncached(source), &[]);
    }
    Some(compiled)
}

/// The builder's whole job. None of the text is run.
pub fn build(runtime: &mut JsRuntime, SourceText { form, text: Bytes(bytes) }: SourceText) -> Option<Bytes> {
    deno_core::scope!(scope, runtime);
    let text = match form.is_wide {
        true => v8::String::new_from_two_byte(scope, bytemuck::try_cast_slice(&bytes).ok()?, NewStringType::Normal),
        false => v8::String::new_from_one_byte(scope, &bytes, NewStringType::Normal),
    }?;
    let name = v8::String::empty(scope);
    let data = match form.is_module {
        true => {
            compile_with::<v8::Module>(scope, text, name, None)?.get_unbound_module_script(scope).create_code_cache()
        }
        false => compile_with::<v8::Function>(scope, text, name, None)?.create_code_cache(),
    };
    Some(Bytes(data?.to_vec()))
}
