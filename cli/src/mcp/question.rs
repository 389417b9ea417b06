//! A run's question as a form with one field.

use rmcp::RoleServer;
use rmcp::model::{ClientResult, ElicitRequest, ServerRequest};
use rmcp::service::{PeerRequestOptions, RequestContext};
use run_code_policy::quote;
use run_code_supervisor::{Question, Reply, Scope};
use serde_json::{Value, json};

use super::consent;

pub const FIELD: &str = "scope";

/// Makes the form, if the client can show one.
pub fn form(
    Question { title, body, diff, scopes }: &Question,
    context: &RequestContext<RoleServer>,
) -> Option<ElicitRequest> {
    let diff = diff.as_ref().map(|diff| format!("\n\n{}", quote::lines(diff))).unwrap_or_default();
    // It has no default, so that a yes takes a choice.
    let field = json!({ "type": "string", "title": "Allow it", "description": "Decline to say no", "enum": scopes });
    let schema = json!({ "type": "object", "properties": { FIELD: field }, "required": [FIELD] });
    consent::form(&format!("{title}\n\n{body}{diff}"), &schema, context)
}

/// All but an accepted form with a scope is no.
pub fn scope_in(answer: &Value) -> Option<Scope> {
    serde_json::from_value(answer["content"][FIELD].clone()).ok().filter(|_| answer["action"] == "accept")
}

/// Sends the form as a request, and takes it back if the run stops waiting. A client that fails is nobody to ask.
pub async fn put(form: ElicitRequest, mut reply: Reply, context: &RequestContext<RoleServer>) {
    let sent =
        context.peer.send_cancellable_request(ServerRequest::ElicitRequest(form), PeerRequestOptions::no_options());
    let Ok(mut request) = sent.await else { return };
    tokio::select! {
        answer = &mut request.rx => if let Ok(Ok(ClientResult::ElicitResult(answer))) = answer {
            reply.send(scope_in(&json!(answer)));
        },
        // The client may have gone.
        () = reply.until_withdrawn() => drop(request.cancel(None).await),
    }
}
