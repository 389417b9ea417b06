//! Connections to a Sprite's own ports.

use reqwest::Method;
use serde_json::json;

use super::socket::Framing;
use super::{Result, Sprite};
use crate::Connection;

impl Sprite {
    pub(super) async fn tunnel(&self, port: u16) -> Result<Option<Connection>> {
        let request = self.request(Method::GET, &["proxy"], &format!("connect to port {port} of"));
        let target = json!({ "host": "localhost", "port": port });
        let (socket, answer) = request.open_socket(Some(target), |_| true).await?;
        Ok((answer["status"] == "connected").then(|| self.carry(socket, Framing::Tunnel, None)))
    }
}
