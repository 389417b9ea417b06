//! Puts an operation's question to the client's user. The model has no part in the answer.

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ClientResult, ElicitRequest, InputRequest, InputRequiredResult, ServerRequest,
};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

const FIELD: &str = "confirm";
/// From this version on, a server sends no requests. It answers with a form, and is called again.
const WITHOUT_REQUESTS: &str = "2026-07-28";

pub enum Consent {
    Yes,
    No,
    CannotAsk,
    InNextCall(Box<InputRequiredResult>),
}

/// Makes a form, if the client can show one.
pub fn form(message: &str, schema: &Value, context: &RequestContext<RoleServer>) -> Option<ElicitRequest> {
    context.client_capabilities()?.elicitation.as_ref()?;
    let form = json!({ "mode": "form", "message": message, "requestedSchema": schema });
    serde_json::from_value(form).ok().map(ElicitRequest::new)
}

pub fn asks_in_results(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|version| version.as_str() >= WITHOUT_REQUESTS)
}

pub async fn ask(
    question: &str,
    detail: &str,
    call: &CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Consent {
    let message = format!("{question}\n{detail}");
    // An answer counts only for the question that it was given to.
    if call.request_state.as_ref() == Some(&message) {
        return call.input_responses.as_ref().and_then(|answers| answers.get(FIELD)).map_or(Consent::No, consent_in);
    }
    let field = json!({ "type": "boolean", "title": question, "default": false });
    let schema = json!({ "type": "object", "properties": { FIELD: field }, "required": [FIELD] });
    let Some(request) = form(&message, &schema, context) else { return Consent::CannotAsk };
    if asks_in_results(context) {
        let forms = [(FIELD.into(), InputRequest::Elicitation(request))].into();
        return Consent::InNextCall(Box::new(InputRequiredResult::new(Some(forms), Some(message))));
    }
    match context.peer.send_request(ServerRequest::ElicitRequest(request)).await {
        Ok(ClientResult::ElicitResult(answer)) => consent_in(&json!(answer)),
        _ => Consent::CannotAsk,
    }
}

fn consent_in(answer: &Value) -> Consent {
    if answer["action"] == "accept" && answer["content"][FIELD] == true { Consent::Yes } else { Consent::No }
}
