//! `pi-run-code mcp`.

mod consent;
mod environments;
mod progress;
mod question;
mod run;
pub mod setup;
mod tool;
mod transport;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use run_code_supervisor::{Flags, Front, Launcher, Runtime};
use tokio::sync::{mpsc, watch};
use tokio::task::LocalSet;

use crate::Fatal;
use crate::arguments::McpArguments;
use crate::serve::{FAREWELL, SPARES, stdio};
use crate::session::{block_on, interruption, start_runtime};

use environments::Environments;
use transport::Lines;

/// Under the five minutes after which some clients give up, so that the model gets the output so far.
const DEFAULT_TIMEOUT_MS: u64 = 280_000;

struct Server {
    /// Replaced when another environment is selected.
    runtime: Rc<RefCell<Rc<Runtime>>>,
    environments: Option<Environments>,
    /// Claude Code and Codex give the model structured content in place of the text.
    is_structured: bool,
    waiting: Rc<run::Waiting>,
    /// Becomes true when the client has gone.
    closing: watch::Receiver<bool>,
}

pub fn mcp(
    McpArguments { environments, structured_content, flags, .. }: McpArguments,
    launcher: Launcher,
) -> Result<u8, Fatal> {
    let flags = Flags { default_timeout_ms: Some(DEFAULT_TIMEOUT_MS), front: Front::Mcp, ..flags };
    let runtime = start_runtime(flags.clone(), launcher, SPARES)?;
    runtime.check_config()?;
    let environments = environments.then(|| Environments::new(flags, &runtime));
    let runtime = Rc::new(RefCell::new(Rc::new(runtime)));
    block_on(async {
        let (client, written) = stdio::write_lines();
        let status =
            LocalSet::new().run_until(answer_client(runtime.clone(), environments, structured_content, client)).await;
        if let Some(runtime) = Rc::into_inner(runtime).and_then(|current| Rc::into_inner(current.into_inner())) {
            runtime.stop_jobs().await;
            runtime.shut_down();
        }
        let _ = tokio::time::timeout(FAREWELL, written).await;
        status
    })
}

async fn answer_client(
    runtime: Rc<RefCell<Rc<Runtime>>>,
    environments: Option<Environments>,
    is_structured: bool,
    client: mpsc::Sender<Vec<u8>>,
) -> Result<u8, Fatal> {
    let interruption = interruption()?;
    let (close, closing) = watch::channel(false);
    let transport = Lines::new(client, close);
    let serving = async {
        match rmcp::serve_server(
            Server { runtime, environments, is_structured, waiting: Rc::default(), closing },
            transport,
        )
        .await
        {
            Ok(service) => service.waiting().await.map(|_| 0).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(0),
            Err(error) => Err(io::Error::other(format!("the client did not open an MCP session: {error}"))),
        }
    };
    tokio::select! {
        status = serving => Ok(status?),
        // Dropping the runs stops them.
        status = interruption => Ok(status),
    }
}

impl Server {
    /// Completes when the call is cancelled, or the client has gone.
    async fn cancellation(&self, context: &RequestContext<RoleServer>) {
        let mut closing = self.closing.clone();
        tokio::select! {
            () = context.ct.cancelled() => {}
            _ = closing.wait_for(|closing| *closing) => {}
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools();
        // The description of `run_code` says where it acts.
        let tools = if self.environments.is_some() { tools.enable_tool_list_changed() } else { tools };
        ServerConfig::new(tools.build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let status =
            self.runtime.borrow().status().map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let more = self.environments.iter().flat_map(|_| environments::describe());
        Ok(ListToolsResult::with_all_items(
            [tool::describe(status, self.is_structured)].into_iter().chain(more).collect(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some(session) = &self.environments
            && environments::describe().any(|tool| tool.name == call.name)
        {
            return Ok(self.call_environment_tool(session, call, &context).await);
        }
        if call.name != tool::NAME {
            return Err(ErrorData::invalid_params(format!("no tool {:?}; there is {}", call.name, tool::NAME), None));
        }
        self.call_run_code(call, &context).await
    }
}
