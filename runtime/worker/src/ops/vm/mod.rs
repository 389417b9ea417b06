//! What `node:vm` and `node:v8` need from V8. An op that returns `None` has left V8's own exception pending.

mod context;
mod heap;
mod script;
mod serialize;

use deno_core::v8;

use super::owned::Owned;

type Value<'s> = v8::Local<'s, v8::Value>;

/// `None` means that the method threw, or that there is none.
fn call_method<'s>(
    scope: &v8::PinScope<'s, '_>,
    object: v8::Local<v8::Object>,
    name: &str,
    arguments: &[Value<'_>],
) -> Option<Value<'s>> {
    let method = object.get(scope, v8::String::new(scope, name)?.into())?;
    method.try_cast::<v8::Function>().ok()?.call(scope, object.into(), arguments)
}

fn array_buffer<'s>(scope: &v8::PinScope<'s, '_>, bytes: &[u8]) -> v8::Local<'s, v8::ArrayBuffer> {
    let buffer = v8::ArrayBuffer::new(scope, bytes.len());
    for (cell, byte) in buffer.get_backing_store().iter().zip(bytes) {
        cell.set(*byte);
    }
    buffer
}

deno_core::extension!(
    vm,
    ops = [
        context::op_vm_context,
        heap::op_cached_data_version_tag,
        heap::op_heap_code_statistics,
        heap::op_heap_space_statistics,
        heap::op_heap_statistics,
        script::op_vm_compile,
        script::op_vm_function,
        script::op_vm_run,
        serialize::op_deserializer_free,
        serialize::op_deserializer_new,
        serialize::op_deserializer_read,
        serialize::op_serializer_new,
        serialize::op_serializer_release,
        serialize::op_serializer_write,
    ],
    state = |state| {
        state.put(Owned::<serialize::Writer>::default());
        state.put(Owned::<serialize::Reader>::default());
    },
);
