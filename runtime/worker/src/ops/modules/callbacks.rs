//! The isolate's callbacks, each of which hands over to a hook in `shims/modules/index.ts`.

use deno_core::{JsRuntime, serde_v8, v8};

use super::graph::{self, ModuleTable};

/// The global in which the snapshot leaves the hooks.
const HOOKS: &str = "__hostHooks";
/// Well above the ten that are shown, since the shims' hidden frames count too.
/// `shims/runtime/stack.ts` has the same number.
pub const CAPTURED_FRAMES: u8 = 64;

struct Hooks(v8::Global<v8::Object>);

/// Replaces deno_core's handling of `import()`, `import.meta` and `error.stack` with ours.
/// Call it once, after the snapshot is restored.
///
/// # Panics
/// If the snapshot was made without the module loader.
pub fn install_callbacks(runtime: &mut JsRuntime) {
    let isolate = runtime.v8_isolate();
    isolate.set_slot(ModuleTable::default());
    isolate.set_host_import_module_dynamically_callback(import);
    isolate.set_host_import_module_with_phase_dynamically_callback(import_in_phase);
    isolate.set_host_initialize_import_meta_object_callback(initialize_import_meta);
    isolate.set_prepare_stack_trace_callback(prepare_stack_trace);
    // deno_core turns this on. V8 then aborts on the first error after `Error.stackTraceLimit = Infinity`.
    isolate.set_capture_stack_trace_for_uncaught_exceptions(false, 0);
    deno_core::scope!(scope, runtime);
    adopt_hooks(scope).expect("the snapshot includes shims/modules/index.ts");
}

fn property<'s>(
    scope: &v8::PinScope<'s, '_>,
    object: v8::Local<v8::Object>,
    name: &str,
) -> Option<v8::Local<'s, v8::Value>> {
    object.get(scope, v8::String::new(scope, name)?.into())
}

fn adopt_hooks(scope: &mut v8::PinScope) -> Option<()> {
    let global = scope.get_current_context().global(scope);
    let hooks = property(scope, global, HOOKS)?.try_cast::<v8::Object>().ok()?;
    global.delete(scope, v8::String::new(scope, HOOKS)?.into())?;
    let hooks = Hooks(v8::Global::new(scope, hooks));
    scope.set_slot(hooks);

    // V8 sets this as it restores a context, so the snapshot cannot.
    let error = property(scope, global, "Error")?.try_cast::<v8::Object>().ok()?;
    let limit = v8::Integer::new(scope, CAPTURED_FRAMES.into());
    error.set(scope, v8::String::new(scope, "stackTraceLimit")?.into(), limit.into())?;
    Some(())
}

/// `None` means that the hook threw, and its exception is pending.
pub fn call_hook<'s>(
    scope: &v8::PinScope<'s, '_>,
    name: &str,
    arguments: &[v8::Local<v8::Value>],
) -> Option<v8::Local<'s, v8::Value>> {
    let hooks = v8::Local::new(scope, &scope.get_slot::<Hooks>()?.0);
    property(scope, hooks, name)?.try_cast::<v8::Function>().ok()?.call(scope, hooks.into(), arguments)
}

fn import<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    options: v8::Local<'s, v8::Data>,
    script_name: v8::Local<'s, v8::Value>,
    specifier: v8::Local<'s, v8::String>,
    attributes: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    import_in_phase(scope, options, script_name, specifier, v8::ModuleImportPhase::kEvaluation, attributes)
}

fn import_in_phase<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    _options: v8::Local<'s, v8::Data>,
    script_name: v8::Local<'s, v8::Value>,
    specifier: v8::Local<'s, v8::String>,
    phase: v8::ModuleImportPhase,
    attributes: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    let attributes = graph::attributes(scope, attributes, 2);
    let attributes = serde_v8::to_v8(scope, attributes).ok()?;
    let evaluates = v8::Boolean::new(scope, matches!(phase, v8::ModuleImportPhase::kEvaluation));
    let arguments = [specifier.into(), script_name, attributes, evaluates.into()];
    call_hook(scope, "importDynamically", &arguments)?.try_cast().ok()
}

extern "C" fn initialize_import_meta(
    context: v8::Local<v8::Context>,
    module: v8::Local<v8::Module>,
    meta: v8::Local<v8::Object>,
) {
    // SAFETY: V8 calls this with the context that it has entered.
    v8::callback_scope!(unsafe scope, context);
    if let Some(id) = graph::id_of(scope, module) {
        call_hook(scope, "initializeImportMeta", &[id, meta.into()]);
    }
}

fn prepare_stack_trace<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    error: v8::Local<'s, v8::Value>,
    sites: v8::Local<'s, v8::Array>,
) -> v8::Local<'s, v8::Value> {
    // If the hook throws, so does the read of `stack`.
    call_hook(scope, "prepareStackTrace", &[error, sites.into()]).unwrap_or_else(|| v8::undefined(scope).into())
}
