//! `run_code` in MCP's terms: its description, its arguments and its result.

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use run_code_supervisor::{Allow, EngineChoice, RunRequest, RunResult, Status};
use serde::Deserialize;
use serde_json::{Value, json};

pub const NAME: &str = "run_code";
/// Some clients show the model the structured content, so it is bounded as `text` is.
const MAX_VALUE_BYTES: usize = 50 * 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Arguments {
    code: String,
    timeout: Option<f64>,
    memory_mb: Option<u32>,
    cpu_ms: Option<u64>,
    engine: Option<EngineChoice>,
    allow: Option<Allow>,
    reason: Option<String>,
}

pub fn describe(status: Status, is_structured: bool) -> Tool {
    let strings = json!({ "type": "array", "items": { "type": "string" } });
    let input = json!({
        "type": "object",
        "properties": {
            "code": { "type": "string", "description": "The body of an async function, in TypeScript or JavaScript" },
            "timeout": { "type": "number", "exclusiveMinimum": 0, "description": "Wall-clock limit in seconds" },
            "memoryMb": { "type": "integer" },
            "cpuMs": { "type": "integer" },
            "engine": { "type": "string", "enum": ["auto", "isolate", "node"] },
            "allow": {
                "type": "object",
                "description": "Paths, hosts or variables beyond the sandbox. The user is asked first",
                "properties": { "read": strings, "write": strings, "net": strings, "env": strings },
            },
            "reason": { "type": "string", "description": "Why, for the user" },
        },
        "required": ["code"],
        "additionalProperties": false,
    });
    let output = json!({
        "type": "object",
        "properties": {
            "id": { "type": "string" },
            "engine": { "type": "string" },
            "ok": { "type": "boolean" },
            "value": { "description": "The result, if it is JSON of at most 50 KB" },
            "logs": { "type": "array", "items": { "type": "object" } },
            "error": { "type": "object", "required": ["kind", "message"] },
            "notes": { "type": "array", "items": { "type": "string" } },
            "text": { "type": "string" },
            "effects": { "type": "object" },
            "usage": { "type": "object" },
        },
        "required": ["ok", "logs", "notes", "text", "effects", "usage"],
    });
    // A request can change things at the other end.
    let changes_things = status.can_write || status.has_network;
    let annotations = ToolAnnotations::new()
        .read_only(!changes_things)
        .destructive(changes_things)
        .idempotent(!changes_things)
        .open_world(status.has_network);
    let tool = Tool::new(NAME, status.description, rmcp::model::object(input))
        .with_title(if status.unsandboxed { "Run code (unsandboxed)" } else { "Run code" })
        .with_annotations(annotations);
    if is_structured { tool.with_raw_output_schema(rmcp::model::object(output).into()) } else { tool }
}

pub fn request(arguments: JsonObject) -> Result<RunRequest, String> {
    let Arguments { code, timeout, memory_mb, cpu_ms, engine, allow, reason } =
        serde_json::from_value(arguments.into()).map_err(|error| error.to_string())?;
    if timeout.is_some_and(|seconds| seconds <= 0.0) {
        return Err("`timeout` must be more than 0".into());
    }
    let mut request = RunRequest::new(code);
    request.timeout_ms = timeout.map(|seconds| (seconds * 1000.0).ceil() as u64);
    (request.memory_mb, request.cpu_ms, request.engine) = (memory_mb, cpu_ms, engine.unwrap_or_default());
    (request.allow, request.reason, request.ask) = (allow.unwrap_or_default(), reason.unwrap_or_default(), true);
    Ok(request)
}

/// A result and not a protocol error, so that the model sees it and can try again.
pub fn refusal(why: &str) -> CallToolResult {
    let text = format!(
        "Failed, invalid arguments: {why}. Give `code` as a string, and optionally `timeout` in seconds, `memoryMb`, `cpuMs`, `engine`, `allow` and `reason`."
    );
    CallToolResult::error(vec![ContentBlock::text(text)])
}

pub fn expired() -> CallToolResult {
    let text =
        "Failed: the user's answer came too late, and the run has been stopped. It may have done a part of its work.";
    CallToolResult::error(vec![ContentBlock::text(text)])
}

pub fn answer(mut result: RunResult, is_structured: bool) -> CallToolResult {
    let images = std::mem::take(&mut result.images);
    let images = images.into_iter().map(|image| ContentBlock::image(image.data, image.mime_type));
    let content = [ContentBlock::text(result.text.clone())].into_iter().chain(images).collect();
    // It may also be nested more deeply than serde_json reads.
    result
        .value
        .take_if(|value| value.get().len() > MAX_VALUE_BYTES || serde_json::from_str::<Value>(value.get()).is_err());
    let mut answer = if result.ok { CallToolResult::success(content) } else { CallToolResult::error(content) };
    answer.structured_content = is_structured.then(|| serde_json::to_value(result).ok()).flatten();
    answer
}
