//! A call of `run_code`. Where a question has to be the call's result, the run waits here for the call that answers it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResponse, ElicitRequest, InputRequest, InputRequiredResult};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use run_code_supervisor::{Event, Reply, RunRequest, RunResult};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, spawn_local};

use super::{Server, consent, progress, question, tool};
use crate::serve::QUEUED_EVENTS;

/// A client need not come back, and its run's question holds up all others.
const PATIENCE: Duration = Duration::from_secs(300);

struct Running {
    events: mpsc::Receiver<Event>,
    result: JoinHandle<RunResult>,
    /// Dropping it cancels the run.
    keep_running: Option<oneshot::Sender<()>>,
}

/// The runs whose question is with the client, by the state that it is to send back.
#[derive(Default)]
pub struct Waiting {
    runs: RefCell<HashMap<String, (Running, Reply)>>,
    count: Cell<u64>,
}

impl Waiting {
    fn add(self: &Rc<Self>, running: Running, reply: Reply) -> String {
        self.count.update(|count| count + 1);
        // With the process's id, so that an answer to an earlier server's question fits none of ours.
        let state = format!("{}-{}", std::process::id(), self.count.get());
        self.runs.borrow_mut().insert(state.clone(), (running, reply));
        let (waiting, expired) = (self.clone(), state.clone());
        spawn_local(async move {
            tokio::time::sleep(PATIENCE).await;
            waiting.runs.borrow_mut().remove(&expired);
        });
        state
    }

    /// Gives a run its answer.
    fn resume(&self, state: &str, call: &CallToolRequestParams) -> Option<Running> {
        let (running, reply) = self.runs.borrow_mut().remove(state)?;
        if let Some(answer) = call.input_responses.as_ref().and_then(|answers| answers.get(question::FIELD)) {
            reply.send(question::scope_in(answer));
        }
        Some(running)
    }
}

/// Passes a run's events on until it is over, or has a question that must be the call's result.
async fn attend(
    events: &mut mpsc::Receiver<Event>,
    context: &RequestContext<RoleServer>,
) -> Option<(ElicitRequest, Reply)> {
    let ((lines, output), (questions, mut forms)) = (mpsc::channel(QUEUED_EVENTS), mpsc::unbounded_channel());
    let sorting = async move {
        while let Some(event) = events.recv().await {
            match event {
                Event::Ask { question, reply } => match question::form(&question, context) {
                    Some(form) if consent::asks_in_results(context) => return Some((form, reply)),
                    Some(form) => _ = questions.send((form, reply)),
                    None => drop(reply),
                },
                // The client may want no progress.
                event => _ = lines.send(event).await,
            }
        }
        None
    };
    let asking = async {
        while let Some((form, reply)) = forms.recv().await {
            question::put(form, reply, context).await;
        }
    };
    tokio::join!(sorting, asking, progress::report(output, context)).0
}

impl Server {
    fn start(&self, request: RunRequest) -> Running {
        let ((sender, events), (keep_running, cancelled)) = (mpsc::channel(QUEUED_EVENTS), oneshot::channel());
        let runtime = self.runtime.borrow().clone();
        let result = spawn_local(async move { runtime.run(request, sender, async { drop(cancelled.await) }).await });
        Running { events, result, keep_running: Some(keep_running) }
    }

    pub(super) async fn call_run_code(
        &self,
        call: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut running = match &call.request_state {
            Some(state) => match self.waiting.resume(state, &call) {
                Some(running) => running,
                None => return Ok(tool::expired().into()),
            },
            None => match tool::request(call.arguments.unwrap_or_default()) {
                Ok(request) => self.start(request),
                Err(why) => return Ok(tool::refusal(&why).into()),
            },
        };
        let cancelling = async {
            self.cancellation(context).await;
            running.keep_running = None;
            std::future::pending().await
        };
        let asked = tokio::select! {
            asked = attend(&mut running.events, context) => asked,
            never = cancelling => never,
        };
        let Some((form, reply)) = asked else {
            let result = running.result.await.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
            return Ok(tool::answer(result, self.is_structured).into());
        };
        let forms = [(question::FIELD.into(), InputRequest::Elicitation(form))].into();
        Ok(InputRequiredResult::new(Some(forms), Some(self.waiting.add(running, reply))).into())
    }
}
