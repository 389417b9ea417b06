//! New contexts. Their global object hands each access to the traps in `shims/node/vm/traps.ts`.

use deno_core::v8::{self, Intercepted, PinScope, PropertyCallbackArguments as Access, ReturnValue};
use deno_core::{CONTEXT_STATE_SLOT_INDEX, MODULE_MAP_SLOT_INDEX, op2};

use super::{Value, call_method};

/// The name or the index of a property.
trait Key<'s> {
    fn value(self, scope: &PinScope<'s, '_>) -> Value<'s>;
}

impl<'s> Key<'s> for v8::Local<'s, v8::Name> {
    fn value(self, _: &PinScope<'s, '_>) -> Value<'s> {
        self.into()
    }
}

impl<'s> Key<'s> for u32 {
    fn value(self, scope: &PinScope<'s, '_>) -> Value<'s> {
        v8::Integer::new_from_unsigned(scope, self).into()
    }
}

/// A trap declines by returning the object that holds it.
fn trap<'s>(
    scope: &PinScope<'s, '_>,
    access: &Access<'s>,
    name: &str,
    arguments: &[Value<'s>],
    answer: impl FnOnce(Value<'s>),
) -> Intercepted {
    let holder = access.data().try_cast::<v8::Object>().ok();
    // There are none yet while V8 is still building the context.
    let traps = holder.and_then(|holder| holder.get_index(scope, 0)?.try_cast::<v8::Object>().ok());
    let Some(traps) = traps else { return Intercepted::kNo };
    match call_method(scope, traps, name, arguments) {
        Some(result) if result.strict_equals(traps.into()) => Intercepted::kNo,
        result => {
            result.map(answer);
            Intercepted::kYes
        }
    }
}

fn descriptor_object<'s>(scope: &PinScope<'s, '_>, descriptor: &v8::PropertyDescriptor) -> Value<'s> {
    let flag = |value| Value::from(v8::Boolean::new(scope, value));
    let fields = [
        ("value", descriptor.has_value().then(|| v8::Local::new(scope, descriptor.value()))),
        ("get", descriptor.has_get().then(|| v8::Local::new(scope, descriptor.get()))),
        ("set", descriptor.has_set().then(|| v8::Local::new(scope, descriptor.set()))),
        ("writable", descriptor.has_writable().then(|| flag(descriptor.writable()))),
        ("enumerable", descriptor.has_enumerable().then(|| flag(descriptor.enumerable()))),
        ("configurable", descriptor.has_configurable().then(|| flag(descriptor.configurable()))),
    ];
    let key = |name| v8::String::new(scope, name).map(v8::Local::<v8::Name>::from);
    let (names, values): (Vec<_>, Vec<_>) = fields.into_iter().filter_map(|(name, value)| key(name).zip(value)).unzip();
    v8::Object::with_prototype_and_properties(scope, v8::null(scope).into(), &names, &values).into()
}

/// V8 wants the same seven callbacks twice: for names and for indices.
macro_rules! interceptors {
    ($module:ident, $Configuration:ident, $Key:ty, $keys:literal) => {
        mod $module {
            use super::*;

            fn get<'s>(
                scope: &mut PinScope<'s, '_>,
                key: $Key,
                access: Access<'s>,
                mut out: ReturnValue,
            ) -> Intercepted {
                trap(scope, &access, "get", &[key.value(scope)], |value| out.set(value))
            }

            fn set<'s>(
                scope: &mut PinScope<'s, '_>,
                key: $Key,
                value: Value<'s>,
                access: Access<'s>,
                _: ReturnValue<()>,
            ) -> Intercepted {
                let is_strict = v8::Boolean::new(scope, access.should_throw_on_error()).into();
                trap(scope, &access, "set", &[key.value(scope), value, is_strict], drop)
            }

            fn query<'s>(
                scope: &mut PinScope<'s, '_>,
                key: $Key,
                access: Access<'s>,
                mut out: ReturnValue<v8::Integer>,
            ) -> Intercepted {
                let answer = |bits: Value| out.set_int32(bits.int32_value(scope).unwrap_or(0) & 0b111);
                trap(scope, &access, "attributes", &[key.value(scope)], answer)
            }

            fn delete<'s>(
                scope: &mut PinScope<'s, '_>,
                key: $Key,
                access: Access<'s>,
                mut out: ReturnValue<v8::Boolean>,
            ) -> Intercepted {
                trap(scope, &access, "delete", &[key.value(scope)], |done| out.set_bool(done.is_true()))
            }

            fn define<'s>(
                scope: &mut PinScope<'s, '_>,
                key: $Key,
                descriptor: &v8::PropertyDescriptor,
                access: Access<'s>,
                _: ReturnValue<()>,
            ) -> Intercepted {
                trap(scope, &access, "define", &[key.value(scope), descriptor_object(scope, descriptor)], drop)
            }

            fn describe<'s>(
                scope: &mut PinScope<'s, '_>,
                key: $Key,
                access: Access<'s>,
                mut out: ReturnValue,
            ) -> Intercepted {
                trap(scope, &access, "describe", &[key.value(scope)], |descriptor| out.set(descriptor))
            }

            fn keys<'s>(scope: &mut PinScope<'s, '_>, access: Access<'s>, mut out: ReturnValue<v8::Array>) {
                trap(scope, &access, $keys, &[], |keys| keys.try_cast().into_iter().for_each(|keys| out.set(keys)));
            }

            pub fn configuration(holder: Value<'_>) -> v8::$Configuration<'_> {
                let accesses = v8::$Configuration::new().getter(get).setter(set).query(query).deleter(delete);
                accesses.definer(define).descriptor(describe).enumerator(keys).data(holder)
            }
        }
    };
}

interceptors!(named, NamedPropertyHandlerConfiguration, v8::Local<'s, v8::Name>, "names");
interceptors!(indexed, IndexedPropertyHandlerConfiguration, u32, "indices");

/// Gives the new context's global object. Without `traps`, that is an ordinary one.
#[op2(reentrant)]
pub fn op_vm_context<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    traps: v8::Local<'s, v8::Value>,
    allows_eval: bool,
    has_own_microtasks: bool,
) -> v8::Local<'s, v8::Object> {
    let holder = v8::Object::with_prototype_and_properties(scope, v8::null(scope).into(), &[], &[]);
    let template = v8::ObjectTemplate::new(scope);
    if traps.is_object() {
        template.set_named_property_handler(named::configuration(holder.into()));
        template.set_indexed_property_handler(indexed::configuration(holder.into()));
    }
    // The queue must outlive the context, whose end V8 does not report, so it stays until the run ends.
    let microtask_queue =
        has_own_microtasks.then(|| v8::MicrotaskQueue::new(scope, v8::MicrotasksPolicy::Explicit).into_raw());
    let options = v8::ContextOptions { global_template: Some(template), microtask_queue, global_object: None };
    let context = v8::Context::new(scope, options);
    let main = scope.get_current_context();
    context.set_security_token(main.get_security_token(scope));
    context.set_allow_generation_from_strings(allows_eval);
    for slot in [CONTEXT_STATE_SLOT_INDEX, MODULE_MAP_SLOT_INDEX] {
        // SAFETY: deno_core's callbacks read these from whichever context is running. They point
        // at the runtime's state, which lives as long as the isolate.
        unsafe {
            context.set_aligned_pointer_in_embedder_data(slot, main.get_aligned_pointer_from_embedder_data(slot))
        };
    }
    holder.set_index(scope, 0, traps);
    context.global(scope)
}
