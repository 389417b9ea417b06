//! V8's modules, known to the loader by number. V8 aborts on a call that does not suit a
//! module's status, so each op checks it. An op that returns `None` has left an exception pending.

use std::collections::{BTreeMap, HashMap};

use deno_core::op2;
use deno_core::v8::{self, ModuleStatus};
use deno_error::JsErrorBox;
use serde::Serialize;

use super::callbacks::call_hook;

type Module<'s> = v8::Local<'s, v8::Module>;

/// Kept in the isolate, and not in the op state, because modules run ops while they are evaluated.
#[derive(Default)]
pub struct ModuleTable {
    modules: Vec<v8::Global<v8::Module>>,
    ids: HashMap<v8::Global<v8::Module>, u32>,
}

#[derive(Serialize)]
pub struct ModuleRequest {
    specifier: String,
    attributes: BTreeMap<String, String>,
    evaluates: bool,
}

pub fn register<'s>(scope: &mut v8::PinScope<'s, '_>, module: Module<'s>) -> Option<v8::Local<'s, v8::Integer>> {
    let module = v8::Global::new(scope, module);
    let table = scope.get_slot_mut::<ModuleTable>()?;
    let id = u32::try_from(table.modules.len()).ok()?;
    table.modules.push(module.clone());
    table.ids.insert(module, id);
    Some(v8::Integer::new_from_unsigned(scope, id))
}

pub fn id_of<'s>(scope: &v8::PinScope<'s, '_>, module: v8::Local<v8::Module>) -> Option<v8::Local<'s, v8::Value>> {
    let module = v8::Global::new(scope, module);
    let id = *scope.get_slot::<ModuleTable>()?.ids.get(&module)?;
    Some(v8::Integer::new_from_unsigned(scope, id).into())
}

fn module<'s>(scope: &v8::PinScope<'s, '_>, id: u32) -> Result<Module<'s>, JsErrorBox> {
    let found = scope.get_slot::<ModuleTable>().and_then(|table| table.modules.get(id as usize));
    Ok(v8::Local::new(scope, found.ok_or_else(|| JsErrorBox::type_error("no such module"))?))
}

fn linked_module<'s>(scope: &v8::PinScope<'s, '_>, id: u32) -> Result<Module<'s>, JsErrorBox> {
    let module = module(scope, id)?;
    match module.get_status() {
        ModuleStatus::Uninstantiated | ModuleStatus::Instantiating => {
            Err(JsErrorBox::type_error("the module is not linked"))
        }
        _ => Ok(module),
    }
}

/// Import attributes come as a flat list, in groups of `stride` that start with key and value.
pub fn attributes(scope: &v8::PinScope, list: v8::Local<v8::FixedArray>, stride: usize) -> BTreeMap<String, String> {
    let text = |index| Some(list.get(scope, index)?.try_cast::<v8::String>().ok()?.to_rust_string_lossy(scope));
    (0..list.length()).step_by(stride).filter_map(|index| text(index).zip(text(index + 1))).collect()
}

#[op2]
#[serde]
pub fn op_module_requests(scope: &mut v8::PinScope<'_, '_>, id: u32) -> Result<Vec<ModuleRequest>, JsErrorBox> {
    let requests = module(scope, id)?.get_module_requests();
    let describe = |index| {
        let request = requests.get(scope, index)?.try_cast::<v8::ModuleRequest>().ok()?;
        Some(ModuleRequest {
            specifier: request.get_specifier().to_rust_string_lossy(scope),
            attributes: attributes(scope, request.get_import_attributes(), 3),
            evaluates: matches!(request.get_phase(), v8::ModuleImportPhase::kEvaluation),
        })
    };
    Ok((0..requests.length()).filter_map(describe).collect())
}

#[op2]
#[string]
pub fn op_module_status(scope: &mut v8::PinScope<'_, '_>, id: u32) -> Result<&'static str, JsErrorBox> {
    Ok(match module(scope, id)?.get_status() {
        ModuleStatus::Uninstantiated | ModuleStatus::Instantiating => "unlinked",
        ModuleStatus::Instantiated => "linked",
        ModuleStatus::Evaluating => "evaluating",
        ModuleStatus::Evaluated => "evaluated",
        ModuleStatus::Errored => "errored",
    })
}

fn find_dependency<'s>(
    context: v8::Local<'s, v8::Context>,
    specifier: v8::Local<'s, v8::String>,
    _attributes: v8::Local<'s, v8::FixedArray>,
    importer: Module<'s>,
) -> Option<Module<'s>> {
    // SAFETY: V8 calls this with the context that it has entered.
    v8::callback_scope!(unsafe scope, context);
    let importer = id_of(scope, importer)?;
    let id = call_hook(scope, "dependencyOf", &[importer, specifier.into()])?;
    let found = id.try_cast::<v8::Uint32>().ok().and_then(|id| module(scope, id.value()).ok());
    if found.is_none() {
        // V8 expects an exception along with no module.
        let error = v8::Exception::reference_error(scope, specifier);
        scope.throw_exception(error);
    }
    found
}

#[op2(nofast, reentrant)]
pub fn op_link_module(scope: &mut v8::PinScope<'_, '_>, id: u32) -> Result<(), JsErrorBox> {
    // A failure is the exception that V8 leaves pending.
    _ = module(scope, id)?.instantiate_module(scope, find_dependency);
    Ok(())
}

#[op2(reentrant)]
pub fn op_evaluate_module<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    id: u32,
) -> Result<Option<v8::Local<'s, v8::Value>>, JsErrorBox> {
    let module = linked_module(scope, id)?;
    if module.get_status() == ModuleStatus::Evaluating {
        return Err(JsErrorBox::type_error("the module is already running"));
    }
    Ok(module.evaluate(scope))
}

#[op2]
pub fn op_module_namespace<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    id: u32,
) -> Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    Ok(linked_module(scope, id)?.get_module_namespace())
}

#[op2(nofast)]
pub fn op_module_graph_is_async(scope: &mut v8::PinScope<'_, '_>, id: u32) -> Result<bool, JsErrorBox> {
    Ok(linked_module(scope, id)?.is_graph_async())
}

/// `exports` holds each name, followed by its value.
fn set_exports<'s>(scope: &mut v8::PinScope<'s, '_>, module: Module<'s>, exports: v8::Local<v8::Array>) -> Option<()> {
    for index in (0..exports.length()).step_by(2) {
        let name = exports.get_index(scope, index)?.to_string(scope)?;
        let value = exports.get_index(scope, index + 1)?;
        module.set_synthetic_module_export(scope, name, value)?;
    }
    Some(())
}

fn evaluate_synthetic<'s>(context: v8::Local<'s, v8::Context>, module: Module<'s>) -> Option<v8::Local<'s, v8::Value>> {
    // SAFETY: V8 calls this with the context that it has entered.
    v8::callback_scope!(unsafe scope, context);
    let id = id_of(scope, module)?;
    if let Ok(exports) = call_hook(scope, "evaluateSynthetic", &[id])?.try_cast() {
        set_exports(scope, module, exports)?;
    }
    let done = v8::PromiseResolver::new(scope)?;
    done.resolve(scope, v8::undefined(scope).into())?;
    Some(done.get_promise(scope).into())
}

#[op2]
pub fn op_synthetic_module<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    url: v8::Local<'s, v8::String>,
    #[serde] mut names: Vec<String>,
) -> Option<v8::Local<'s, v8::Integer>> {
    // V8 aborts on a name that occurs twice.
    names.sort_unstable();
    names.dedup();
    let names = names.iter().map(|name| v8::String::new(scope, name)).collect::<Option<Vec<_>>>()?;
    let module = v8::Module::create_synthetic_module(scope, url, &names, evaluate_synthetic);
    register(scope, module)
}

#[op2(nofast, reentrant)]
pub fn op_set_module_exports<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    id: u32,
    exports: v8::Local<'s, v8::Array>,
) -> Result<(), JsErrorBox> {
    let module = linked_module(scope, id)?;
    if !module.is_synthetic_module() {
        return Err(JsErrorBox::type_error("the module is not synthetic"));
    }
    set_exports(scope, module, exports);
    Ok(())
}
