//! Compiles and runs scripts. A script is compiled anew for each run, which V8's own cache makes cheap.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use deno_core::v8::script_compiler::{self, CachedData, CompileOptions, NoCacheReason, Source};
use deno_core::{op2, v8};
use deno_error::JsErrorBox;

use super::{Value, array_buffer};

const NO_REASON: NoCacheReason = NoCacheReason::NoReason;

/// `script` is `[code, filename, lineOffset, columnOffset]`.
fn source(scope: &v8::PinScope, script: v8::Local<v8::Array>, cache: Option<&[u8]>) -> Option<Source> {
    let field = |index| script.get_index(scope, index);
    let (code, filename) = (field(0)?.to_string(scope)?, field(1)?);
    let (line, column) = (field(2)?.int32_value(scope)?, field(3)?.int32_value(scope)?);
    let origin = v8::ScriptOrigin::new(scope, filename, line, column, false, -1, None, false, false, false, None);
    Some(match cache {
        Some(cache) => Source::new_with_cached_data(code, Some(&origin), CachedData::new(cache)),
        None => Source::new(code, Some(&origin)),
    })
}

/// Gives `[sourceMapUrl, givenCacheWasRejected, newCache]`. An empty `cache` stands for none.
#[op2(reentrant)]
pub fn op_vm_compile<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    script: v8::Local<'s, v8::Array>,
    #[buffer(copy)] cache: Vec<u8>,
    wants_cache: bool,
) -> Option<v8::Local<'s, v8::Array>> {
    let cache = Some(cache.as_slice()).filter(|cache| !cache.is_empty());
    let options = cache.map_or(CompileOptions::NoCompileOptions, |_| CompileOptions::ConsumeCodeCache);
    let mut source = source(scope, script, cache)?;
    let compiled = script_compiler::compile_unbound_script(scope, &mut source, options, NO_REASON)?;
    let rejected = v8::Boolean::new(scope, source.get_cached_data().is_none_or(CachedData::rejected));
    let made = wants_cache.then(|| compiled.create_code_cache()).flatten();
    let made = array_buffer(scope, made.as_ref().map_or(&[], |cache| cache));
    Some(v8::Array::new_with_elements(scope, &[compiled.get_source_mapping_url(scope), rejected.into(), made.into()]))
}

#[op2(reentrant)]
pub fn op_vm_function<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    script: v8::Local<'s, v8::Array>,
    global: v8::Local<'s, v8::Object>,
    #[serde] parameters: Vec<String>,
    extensions: v8::Local<'s, v8::Array>,
) -> Option<v8::Local<'s, v8::Function>> {
    // V8 finds a parameter by the address of its name.
    let name = |text: &String| v8::String::new_from_utf8(scope, text.as_bytes(), v8::NewStringType::Internalized);
    let parameters = parameters.iter().map(name).collect::<Option<Vec<_>>>()?;
    let extension = |index| extensions.get_index(scope, index)?.try_cast::<v8::Object>().ok();
    let extensions = (0..extensions.length()).map(extension).collect::<Option<Vec<_>>>()?;
    let mut source = source(scope, script, None)?;
    let context = global.get_creation_context(scope)?;
    let scope = &mut v8::ContextScope::new(scope, context);
    let options = CompileOptions::NoCompileOptions;
    script_compiler::compile_function(scope, &mut source, &parameters, &extensions, options, NO_REASON)
}

fn run<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    script: v8::Local<v8::Array>,
    global: v8::Local<v8::Object>,
) -> Option<Value<'s>> {
    let mut source = source(scope, script, None)?;
    let (main, context) = (scope.get_current_context(), global.get_creation_context(scope)?);
    let scope = &mut v8::ContextScope::new(scope, context);
    let value =
        script_compiler::compile(scope, &mut source, CompileOptions::NoCompileOptions, NO_REASON)?.run(scope)?;
    if !std::ptr::eq(context.get_microtask_queue(), main.get_microtask_queue()) {
        context.get_microtask_queue().perform_checkpoint(scope);
    }
    Some(value)
}

/// Gives the script's value, or `script` itself if the time ran out. A timeout of 0 stands for none.
#[op2(reentrant)]
pub fn op_vm_run<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    script: v8::Local<'s, v8::Array>,
    global: v8::Local<'s, v8::Object>,
    timeout_ms: u32,
) -> Result<Option<v8::Local<'s, v8::Value>>, JsErrorBox> {
    if timeout_ms == 0 {
        return Ok(run(scope, script, global));
    }
    let (running, ended) = mpsc::channel::<()>();
    let isolate = scope.thread_safe_handle();
    let watch = move || {
        let waited = ended.recv_timeout(Duration::from_millis(timeout_ms.into()));
        waited == Err(RecvTimeoutError::Timeout) && isolate.terminate_execution()
    };
    let watcher = thread::Builder::new().spawn(watch).map_err(JsErrorBox::from_err)?;
    let value = run(scope, script, global);
    drop(running);
    if watcher.join().unwrap_or(false) {
        scope.cancel_terminate_execution();
        return Ok(Some(script.into()));
    }
    Ok(value)
}
