//! JSON-RPC 2.0 messages, one to a line.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INVALID_CONFIG: i32 = -32000;

pub const HISTORY_FAILED: i32 = -32001;
pub const CONFLICT: i32 = -32002;
/// There is no such job, or no program that takes this input.
pub const NOT_RUNNING: i32 = -32003;

pub struct Fault {
    pub code: i32,
    pub message: String,
}

impl Fault {
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

pub enum Incoming<'a> {
    /// A notification has no `id`.
    Request {
        id: Option<Value>,
        method: String,
        params: &'a RawValue,
    },
    Response {
        id: Value,
        result: Result<&'a RawValue, String>,
    },
}

#[derive(Deserialize)]
struct Envelope<'a> {
    jsonrpc: Option<Value>,
    #[serde(default, deserialize_with = "present")]
    id: Option<Value>,
    method: Option<Value>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    error: Option<Value>,
}

/// Tells a field that is `null` from one that is missing.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// A failure comes with the id to answer to.
pub fn parse(line: &[u8]) -> Result<Incoming<'_>, (Value, Fault)> {
    let unusable = |code, why: String| (Value::Null, Fault::new(code, why));
    let json: &RawValue = serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line))
        .map_err(|error| unusable(PARSE_ERROR, format!("each line must be one JSON message: {error}")))?;
    if !json.get().starts_with('{') {
        return Err(unusable(INVALID_REQUEST, "a message must be an object; batches are not supported".into()));
    }
    let Envelope { jsonrpc, id, method, params, result, error } =
        serde_json::from_str(json.get()).map_err(|error| unusable(INVALID_REQUEST, error.to_string()))?;
    if !matches!(id, None | Some(Value::Null | Value::Number(_) | Value::String(_))) {
        return Err(unusable(INVALID_REQUEST, "\"id\" must be a number or a string".into()));
    }
    let invalid = |id: Option<Value>, why| Err((id.unwrap_or_default(), Fault::new(INVALID_REQUEST, why)));
    match (id, method, result, error) {
        (id, ..) if jsonrpc.is_none_or(|version| version != "2.0") => invalid(id, "\"jsonrpc\" must be \"2.0\""),
        (id, Some(Value::String(method)), ..) => {
            Ok(Incoming::Request { id, method, params: params.unwrap_or(RawValue::NULL) })
        }
        (Some(id), None, _, Some(error)) => {
            let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
            Ok(Incoming::Response { id, result: Err(message) })
        }
        (Some(id), None, Some(result), None) => Ok(Incoming::Response { id, result: Ok(result) }),
        (id, ..) => {
            invalid(id, "a request needs a \"method\" that is a string, and an answer a \"result\" or an \"error\"")
        }
    }
}

#[derive(Serialize)]
struct Outgoing<'a, Body> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<Body>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Body>,
}

fn line(message: &impl Serialize) -> Vec<u8> {
    // Fails only for a map whose keys are not strings, and no message has one.
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

/// A notification, if there is no `id`.
pub fn request(id: Option<&Value>, method: &str, params: impl Serialize) -> Vec<u8> {
    line(&Outgoing { jsonrpc: "2.0", id, method: Some(method), params: Some(params), result: None })
}

pub fn response(id: &Value, result: impl Serialize) -> Vec<u8> {
    line(&Outgoing { jsonrpc: "2.0", id: Some(id), method: None, params: None, result: Some(result) })
}

pub fn reply(id: &Value, answer: Result<Value, Fault>) -> Vec<u8> {
    answer.map_or_else(|fault| failure(id, fault), |result| response(id, result))
}

pub fn failure(id: &Value, Fault { code, message }: Fault) -> Vec<u8> {
    line(&serde_json::json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }))
}
