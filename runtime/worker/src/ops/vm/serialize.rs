//! V8's wire format. What V8 cannot write or read by itself goes to methods of the JavaScript owner.

use std::rc::Rc;

use deno_core::v8::{self, PinScope, ValueDeserializerHelper, ValueSerializerHelper};
use deno_core::{JsRuntime, op2};
use deno_error::JsErrorBox;

use super::{Value, array_buffer, call_method};
use crate::ops::owned::Owned;

/// A guess at what V8 holds for one of them, besides the bytes.
const OVERHEAD: usize = 4096;

// Shared, because the owner's methods call these ops again.
pub type Writer = Rc<v8::ValueSerializer<'static>>;
pub type Reader = Rc<Reading>;

pub struct Reading {
    /// Points into `bytes`, and so is dropped first.
    deserializer: v8::ValueDeserializer<'static>,
    bytes: Box<[u8]>,
}

struct Owner(v8::Weak<v8::Object>);

impl Owner {
    fn call<'s>(&self, scope: &PinScope<'s, '_>, name: &str, arguments: &[Value<'_>]) -> Option<Value<'s>> {
        call_method(scope, self.0.to_local(scope)?, name, arguments)
    }
}

impl v8::ValueSerializerImpl for Owner {
    fn throw_data_clone_error<'s>(&self, scope: &mut PinScope<'s, '_>, message: v8::Local<'s, v8::String>) {
        self.call(scope, "refuse", &[message.into()]);
    }

    fn write_host_object<'s>(
        &self,
        scope: &mut PinScope<'s, '_>,
        object: v8::Local<'s, v8::Object>,
        _: &dyn ValueSerializerHelper,
    ) -> Option<bool> {
        self.call(scope, "writeHostObject", &[object.into()]).map(|_| true)
    }

    fn get_shared_array_buffer_id<'s>(
        &self,
        scope: &mut PinScope<'s, '_>,
        buffer: v8::Local<'s, v8::SharedArrayBuffer>,
    ) -> Option<u32> {
        self.call(scope, "sharedBufferId", &[buffer.into()])?.uint32_value(scope)
    }
}

impl v8::ValueDeserializerImpl for Owner {
    fn read_host_object<'s>(
        &self,
        scope: &mut PinScope<'s, '_>,
        _: &dyn ValueDeserializerHelper,
    ) -> Option<v8::Local<'s, v8::Object>> {
        // V8 forbids JavaScript while it reads, and leaves it to the embedder to lift that.
        v8::allow_javascript_execution_scope!(let scope, scope);
        self.call(scope, "readHostObject", &[])?.try_cast().ok()
    }
}

fn add<T: 'static>(scope: &mut PinScope, owner: v8::Local<v8::Object>, value: T, size: usize) -> u32 {
    JsRuntime::op_state_from(scope).borrow_mut().borrow_mut::<Owned<T>>().add(scope, owner, value, size)
}

fn get<T: Clone + 'static>(scope: &PinScope, id: u32) -> Result<T, JsErrorBox> {
    JsRuntime::op_state_from(scope).borrow_mut().borrow_mut::<Owned<T>>().get(id).cloned()
}

fn remove<T: 'static>(scope: &mut PinScope, id: u32) -> Result<T, JsErrorBox> {
    JsRuntime::op_state_from(scope).borrow_mut().borrow_mut::<Owned<T>>().remove(id)
}

#[op2(nofast)]
pub fn op_serializer_new(scope: &mut v8::PinScope<'_, '_>, owner: v8::Local<v8::Object>) -> u32 {
    let delegate = Box::new(Owner(v8::Weak::new(scope, owner)));
    let writer = Writer::new(v8::ValueSerializer::new(scope, delegate));
    add(scope, owner, writer, OVERHEAD)
}

#[op2(nofast, reentrant)]
pub fn op_serializer_write<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    id: u32,
    #[string] what: String,
    value: v8::Local<'s, v8::Value>,
    number: f64,
) -> Result<(), JsErrorBox> {
    let writer: Writer = get(scope, id)?;
    let mistyped = |error: v8::DataError| JsErrorBox::type_error(error.to_string());
    match what.as_str() {
        "header" => writer.write_header(),
        "uint32" => writer.write_uint32(number as u32),
        "uint64" => writer.write_uint64(value.try_cast::<v8::BigInt>().map_err(mistyped)?.u64_value().0),
        "double" => writer.write_double(number),
        "bytes" => {
            let view = value.try_cast::<v8::ArrayBufferView>().map_err(mistyped)?;
            let mut bytes = vec![0; view.byte_length()];
            view.copy_contents(&mut bytes);
            writer.write_raw_bytes(&bytes);
        }
        "transfer" => writer.transfer_array_buffer(number as u32, value.try_cast().map_err(mistyped)?),
        "views are host objects" => writer.set_treat_array_buffer_views_as_host_objects(value.is_true()),
        _ => _ = writer.write_value(scope.get_current_context(), value),
    }
    Ok(())
}

#[op2]
pub fn op_serializer_release<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    id: u32,
) -> Result<v8::Local<'s, v8::ArrayBuffer>, JsErrorBox> {
    let bytes = remove::<Writer>(scope, id)?.release();
    Ok(array_buffer(scope, &bytes))
}

#[op2(nofast)]
pub fn op_deserializer_new(
    scope: &mut v8::PinScope<'_, '_>,
    owner: v8::Local<v8::Object>,
    #[buffer] bytes: &[u8],
) -> u32 {
    let bytes = Box::<[u8]>::from(bytes);
    let delegate = Box::new(Owner(v8::Weak::new(scope, owner)));
    let deserializer = v8::ValueDeserializer::new(scope, delegate, &bytes);
    let size = OVERHEAD + bytes.len();
    add(scope, owner, Reader::new(Reading { deserializer, bytes }), size)
}

/// Gives null for a number or bytes that are not there. For bytes, it gives their offset.
#[op2(reentrant)]
pub fn op_deserializer_read<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    id: u32,
    #[string] what: String,
    value: v8::Local<'s, v8::Value>,
    number: u32,
) -> Result<Option<v8::Local<'s, v8::Value>>, JsErrorBox> {
    let reading: Reader = get(scope, id)?;
    let reader = &reading.deserializer;
    let context = scope.get_current_context();
    let numeric = |number: f64| Value::from(v8::Number::new(scope, number));
    let (mut small, mut large, mut double) = (0, 0, 0.0);
    Ok(match what.as_str() {
        "header" => reader.read_header(context).map(|read| v8::Boolean::new(scope, read).into()),
        "version" => Some(numeric(reader.get_wire_format_version().into())),
        "uint32" => reader.read_uint32(&mut small).then(|| numeric(small.into())),
        "uint64" => reader.read_uint64(&mut large).then(|| v8::BigInt::new_from_u64(scope, large).into()),
        "double" => reader.read_double(&mut double).then(|| numeric(double)),
        "bytes" => {
            let offset = |read: &[u8]| read.as_ptr().addr() - reading.bytes.as_ptr().addr();
            reader.read_raw_bytes(number as usize).map(|read| numeric(offset(read) as f64))
        }
        "transfer" => {
            if let Ok(buffer) = value.try_cast() {
                reader.transfer_array_buffer(number, buffer);
            } else if let Ok(shared) = value.try_cast() {
                reader.transfer_shared_array_buffer(number, shared);
            }
            Some(value)
        }
        _ => reader.read_value(context),
    })
}

#[op2(nofast)]
pub fn op_deserializer_free(scope: &mut v8::PinScope<'_, '_>, id: u32) -> Result<(), JsErrorBox> {
    remove::<Reader>(scope, id).map(drop)
}
