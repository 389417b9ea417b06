//! MCP's messages as lines on stdio. rmcp's own transport lets runs go on after the client has gone.

use std::io;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use crate::serve::rpc::{self, Fault, Incoming};
use crate::serve::stdio::{self, TooLong};

pub struct Lines {
    input: mpsc::Receiver<Result<Vec<u8>, TooLong>>,
    client: mpsc::Sender<Vec<u8>>,
    close: watch::Sender<bool>,
}

impl Lines {
    /// `close` is set at the end of input, or when the output breaks.
    pub fn new(client: mpsc::Sender<Vec<u8>>, close: watch::Sender<bool>) -> Self {
        Self { input: stdio::read_lines(), client, close }
    }
}

/// The answer to a line that is no MCP message, if one is due.
fn refusal(line: &[u8], error: &serde_json::Error) -> Option<Vec<u8>> {
    let (id, fault) = match rpc::parse(line) {
        _ if line.trim_ascii().is_empty() => return None,
        Err(refused) => refused,
        Ok(Incoming::Request { id, .. }) => (id?, Fault::new(rpc::INVALID_REQUEST, error.to_string())),
        Ok(Incoming::Response { .. }) => return None,
    };
    Some(rpc::failure(&id, fault))
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let client = self.client.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            client.send(line).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let line = tokio::select! {
                // The library does not say how many requests it has.
                line = stdio::next_line(&mut self.input, &self.client, usize::MAX) => line,
                () = self.client.closed() => None,
            };
            let reply = match line {
                Some(Ok(line)) => match serde_json::from_slice(&line) {
                    Ok(message) => return Some(message),
                    Err(error) => refusal(&line, &error),
                },
                Some(Err(too_long)) => {
                    Some(rpc::failure(&Value::Null, Fault::new(rpc::INVALID_REQUEST, too_long.to_string())))
                }
                None => {
                    self.close.send_replace(true);
                    return None;
                }
            };
            // A client that sends nonsense and does not read is not waited for.
            let _ = reply.map(|reply| self.client.try_send(reply));
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
