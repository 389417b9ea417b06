//! Commands in a Sprite.

use std::sync::Arc;

use reqwest::Method;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::socket::Framing;
use super::{ErrorKind, Result, Sprite, or_default};
use crate::{Connection, Pty, Resize, TerminalSize};

/// A running command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Session {
    #[serde(deserialize_with = "text_or_number")]
    pub id: String,
    #[serde(deserialize_with = "or_default")]
    pub command: String,
    #[serde(deserialize_with = "or_default")]
    pub workdir: String,
    pub created: Option<String>,
    /// Says whether a client is attached.
    #[serde(deserialize_with = "or_default")]
    pub is_active: bool,
}

#[derive(Default, Deserialize)]
struct Listing {
    sessions: Option<Vec<Session>>,
}

fn text_or_number<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<String, D::Error> {
    Ok(match Value::deserialize(from)? {
        Value::String(text) => text,
        other => other.to_string(),
    })
}

impl Sprite {
    /// The service starts a program before it attaches the socket, and loses output in between. A shell
    /// that waits for its input has none to lose.
    pub(super) async fn attach_shell(&self) -> Result<Connection> {
        let request = self
            .request(Method::GET, &["exec"], "start a shell in")
            .query("cmd", "sh")
            // After a disconnect the service may kill what it started. The inner shell lives to clean up.
            .query("cmd", "-c")
            .query("cmd", "setsid sh; exit")
            .query("path", "sh")
            .query("stdin", true)
            .query("max_run_after_disconnect", "1s");
        let (socket, _) = request.open_socket(None, |message| message["type"] == "session_info").await?;
        Ok(self.carry(socket, Framing::Command, None))
    }

    pub(super) async fn attach_terminal(&self, argv: &[&str], size: TerminalSize) -> Result<Pty> {
        let request = self.request(Method::GET, &["exec"], "open a terminal in");
        let request = (argv.iter().fold(request, |request, word| request.query("cmd", word)))
            .query("path", argv.first().unwrap_or(&"sh"))
            .query("stdin", true)
            .query("tty", true)
            .query("rows", size.rows)
            .query("cols", size.columns)
            // The default is for ever. It must outlast the run's helper, which finds the session through its leader.
            .query("max_run_after_disconnect", "10s");
        let (socket, _) = request.open_socket(None, |message| message["type"] == "session_info").await?;
        let (sender, controls) = mpsc::unbounded_channel();
        let resize: Resize = Arc::new(move |TerminalSize { rows, columns }| {
            _ = sender.send(json!({ "type": "resize", "cols": columns, "rows": rows }));
            Box::pin(async {})
        });
        Ok(Pty { connection: self.carry(socket, Framing::Terminal, Some(controls)), resize })
    }

    pub async fn sessions(&self) -> Result<Vec<Session>> {
        let listing: Listing = self.request(Method::GET, &["exec"], "list the sessions of").json().await?;
        Ok(listing.sessions.unwrap_or_default())
    }

    /// Sends SIGTERM, and SIGKILL ten seconds later.
    pub async fn kill_session(&self, id: &str) -> Result<()> {
        let request = self.request(Method::POST, &["exec", id, "kill"], &format!("kill session {id} of"));
        let mut request = request.query("signal", "SIGTERM").query("timeout", "10s");
        match request.follow_to_completion(|_| {}).await {
            Err(error) if error.kind == ErrorKind::NotFound && request.lost_an_answer => Ok(()),
            killed => killed,
        }
    }
}
