//! One HTTP exchange. Its bodies travel on a socket that is sent with the request, which gives
//! back-pressure both ways; closing that socket abandons the exchange.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FetchRequest {
    pub method: String,
    pub url: String,
    /// One character for each byte, as the Fetch standard has it.
    pub headers: Vec<(String, String)>,
    pub has_body: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FetchEvent {
    Head { status: u16, reason: String, headers: Vec<(String, String)> },
    /// The whole body has been written to the socket.
    Complete,
    Failed { code: String, message: String },
    Denied { reason: String },
}
