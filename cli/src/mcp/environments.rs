//! The tools that `--environments` adds, and what a session of them remembers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Tool, ToolAnnotations};
use rmcp::service::RequestContext;
use run_code_config::{BackendKind, Flags};
use run_code_environments::{Error, Proxy, Reply, Report, tool_definitions};
use run_code_supervisor::{Event, Launcher, Options, Runtime};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::consent::{self, Consent};
use super::{Server, progress};
use crate::serve::{QUEUED_EVENTS, SPARES};
use crate::session::is_unsandboxed;

const MAX_RESULT_BYTES: usize = 50_000;

pub struct Environments {
    /// After `local` these tools keep their target, and only `run_code` moves.
    selection: RefCell<Flags>,
    /// This holds while `run_code` is away from this machine because the server was started so.
    is_users_choice: Cell<bool>,
    proxies: RefCell<Vec<Proxy>>,
}

impl Environments {
    pub fn new(flags: Flags, runtime: &Runtime) -> Self {
        let began_local = runtime.status().is_ok_and(|status| status.backend == "local");
        Self { selection: flags.into(), is_users_choice: (!began_local).into(), proxies: RefCell::default() }
    }
}

pub fn describe() -> impl Iterator<Item = Tool> {
    tool_definitions().into_iter().map(|mut tool| {
        let mut text = |name: &str| serde_json::from_value::<String>(tool[name].take()).unwrap_or_default();
        let (name, title, description) = (text("name"), text("title"), text("description"));
        let annotations = ToolAnnotations::new()
            .read_only(tool["readOnly"] == true)
            .destructive(tool["destructive"] != false)
            .idempotent(false)
            .open_world(true);
        Tool::new(name, description, rmcp::model::object(tool["inputSchema"].take()))
            .with_title(title)
            .with_annotations(annotations)
    })
}

impl Server {
    pub(super) async fn call_environment_tool(
        &self,
        session: &Environments,
        call: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> CallToolResponse {
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let calling = async {
            let tell = move |text: &str| _ = sender.try_send(Event::Progress { text: text.into() });
            let flags = session.selection.borrow().clone();
            let mut dispatcher = crate::env::dispatcher(flags, tell);
            dispatcher.is_users_choice = session.is_users_choice.get();
            let arguments = Value::Object(call.arguments.clone().unwrap_or_default());
            let answer = dispatcher.call_tool(&call.name, &arguments, None, self.cancellation(context)).await;
            let Some((question, detail)) = answer.report.question() else { return Ok(answer) };
            let consent = tokio::select! {
                consent = consent::ask(question, detail, &call, context) => consent,
                () = self.cancellation(context) => Consent::No,
            };
            Ok(match consent {
                Consent::Yes => {
                    dispatcher.confirmation.is_given = true;
                    dispatcher.call_tool(&call.name, &arguments, None, self.cancellation(context)).await
                }
                Consent::No => Report::from(Error::Refused(format!("{question} The user said no."))).into(),
                Consent::CannotAsk => {
                    let remedy = "This client cannot ask. The user can do it in a terminal, with pi-run-code env.";
                    Report { text: format!("{}\n{remedy}", answer.report.text), ..answer.report }.into()
                }
                Consent::InNextCall(form) => return Err(form),
            })
        };
        let Reply { mut report, proxy } = match tokio::join!(calling, progress::report(events, context)).0 {
            Ok(answer) => answer,
            Err(form) => return (*form).into(),
        };
        session.proxies.borrow_mut().extend(proxy);
        if let Some(selection) = report.fields.get("select") {
            match self.select(session, selection) {
                Ok(()) => _ = context.peer.notify_tool_list_changed().await,
                Err(why) => report = Error::Refused(format!("the selection is as it was: {why}")).into(),
            }
        }
        let content = vec![ContentBlock::text(report.text.clone())];
        let mut answer = if report.ok { CallToolResult::success(content) } else { CallToolResult::error(content) };
        // Some clients show the model this in place of the text, so it has the text. Others show both.
        let fits = |whole: &Value| whole.to_string().len() + report.text.len() <= MAX_RESULT_BYTES;
        answer.structured_content = self.is_structured.then(|| json!(report)).filter(fits);
        answer.into()
    }

    /// Later calls of `run_code` get a runtime for the selection. Those in progress keep theirs.
    fn select(&self, session: &Environments, selection: &Value) -> Result<(), String> {
        let text = |name: &str| selection[name].as_str().map(String::from);
        let mut flags = session.selection.borrow().clone();
        (flags.image, flags.container, flags.sprite, flags.sprite_cwd) = (None, None, None, text("cwd"));
        match selection["backend"].as_str() {
            Some("docker") => (flags.backend, flags.container) = (Some(BackendKind::Docker), text("name")),
            Some(_) => (flags.backend, flags.sprite) = (Some(BackendKind::Sprite), text("name")),
            None => flags.backend = Some(BackendKind::Local),
        }
        let chosen = flags.clone();
        flags.unsandboxed = is_unsandboxed();
        let options = Options { launcher: Launcher::binary("/proc/self/exe"), flags, spares: SPARES };
        let runtime = Runtime::start(options).map_err(|error| error.to_string())?;
        runtime.status().map_err(|error| error.to_string())?;
        if selection.is_null() {
            session.is_users_choice.set(false);
        } else {
            session.selection.replace(chosen);
        }
        self.runtime.replace(Rc::new(runtime));
        Ok(())
    }
}
