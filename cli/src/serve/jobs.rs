//! The methods `jobLogs` and `stopJob`.

use run_code_supervisor::Runtime;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::params;
use super::rpc::{self, Fault};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{name}")]
struct JobParams {
    name: String,
}

pub async fn answer(runtime: &Runtime, method: &str, given: &RawValue) -> Result<Value, Fault> {
    let JobParams { name } = params(given)?;
    let answered = match method {
        "jobLogs" => runtime.job_logs(&name).map(Value::from),
        _ => runtime.stop_job(&name).await.map(|_| json!({})),
    };
    answered.map_err(|error| Fault::new(rpc::NOT_RUNNING, error.message))
}
