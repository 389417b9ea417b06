//! Puts a run's question to the client.

use std::rc::Rc;

use run_code_supervisor::{Question, Reply, Scope};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Server, rpc};

#[derive(Serialize)]
struct AskParams<'a> {
    id: &'a Value,
    #[serde(flatten)]
    question: Question,
}

#[derive(Deserialize)]
struct Answered {
    scope: Option<Scope>,
}

impl Server {
    /// Sends the request, and waits for the client's answer in a task of its own, so that the run's output goes on.
    pub(super) async fn ask(self: &Rc<Self>, run: &Value, question: Question, mut reply: Reply) {
        let (ask, (sender, answered)) = (self.next_id("ask"), oneshot::channel());
        self.asks.borrow_mut().insert(ask.clone(), sender);
        self.send(rpc::request(Some(&ask), "ask", AskParams { id: run, question })).await;
        // Weak, so that the task does not keep the server from shutting down.
        let (server, run) = (Rc::downgrade(self), run.clone());
        tokio::task::spawn_local(async move {
            tokio::select! {
                answer = answered => if let Ok(scope) = answer {
                    reply.send(scope);
                },
                () = reply.until_withdrawn() => if let Some(server) = server.upgrade() {
                    server.asks.borrow_mut().remove(&ask);
                    let client = server.client.clone();
                    drop(server);
                    // If the client has gone, the main loop sees it.
                    let _ = client.send(rpc::request(None, "withdraw", json!({ "id": run, "ask": ask }))).await;
                },
            }
        });
    }

    /// Takes the client's response, if it is one to an `ask`. An error, or a result of another shape, is nobody's answer.
    pub(super) fn settle_ask(&self, id: &Value, result: Option<&RawValue>) {
        let Some(sender) = self.asks.borrow_mut().remove(id) else { return };
        if let Some(Answered { scope }) = result.and_then(|result| serde_json::from_str(result.get()).ok()) {
            // The question may have been withdrawn just now.
            let _ = sender.send(scope);
        }
    }
}
