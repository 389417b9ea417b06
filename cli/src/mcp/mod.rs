//! `pi-run-code mcp`.

mod progress;
mod tool;
mod transport;

use std::io;
use std::rc::Rc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use run_code_supervisor::{Flags, Launcher, Options, Runtime};
use tokio::sync::{mpsc, watch};
use tokio::task::LocalSet;

use crate::Fatal;
use crate::arguments::Settings;
use crate::serve::{FAREWELL, QUEUED_EVENTS, SPARES, stdio};
use crate::session::{block_on, interruption, start_runtime};

use transport::Lines;

/// Under the five minutes after which some clients give up, so that the model gets the output so far.
const DEFAULT_TIMEOUT_MS: u64 = 280_000;

struct Server {
    runtime: Rc<Runtime>,
    /// Becomes true when the client has gone.
    closing: watch::Receiver<bool>,
}

pub fn mcp(settings: Settings, launcher: Launcher) -> Result<u8, Fatal> {
    let flags = Flags { default_timeout_ms: Some(DEFAULT_TIMEOUT_MS), ..settings.into() };
    let runtime = Rc::new(start_runtime(Options { launcher, flags, spares: SPARES })?);
    runtime.check_config()?;
    block_on(async {
        let (client, written) = stdio::write_lines();
        let status = LocalSet::new().run_until(answer_client(runtime.clone(), client)).await;
        if let Some(runtime) = Rc::into_inner(runtime) {
            runtime.shut_down();
        }
        let _ = tokio::time::timeout(FAREWELL, written).await;
        status
    })
}

async fn answer_client(runtime: Rc<Runtime>, client: mpsc::Sender<Vec<u8>>) -> Result<u8, Fatal> {
    let interruption = interruption()?;
    let (close, closing) = watch::channel(false);
    let transport = Lines::new(client, close);
    let serving = async {
        match rmcp::serve_server(Server { runtime, closing }, transport).await {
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

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let status = self.runtime.status().map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(vec![tool::describe(status)]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if call.name != tool::NAME {
            return Err(ErrorData::invalid_params(format!("no tool {:?}; there is {}", call.name, tool::NAME), None));
        }
        let request = match tool::request(call.arguments.unwrap_or_default()) {
            Ok(request) => request,
            Err(why) => return Ok(tool::refusal(&why).into()),
        };
        let mut closing = self.closing.clone();
        let cancel = async {
            tokio::select! {
                () = context.ct.cancelled() => {}
                _ = closing.wait_for(|closing| *closing) => {}
            }
        };
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let (result, ()) = tokio::join!(self.runtime.run(request, sender, cancel), progress::report(events, &context));
        Ok(tool::answer(result).into())
    }
}
