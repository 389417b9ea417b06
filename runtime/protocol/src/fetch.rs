//! One HTTP exchange. Its bodies travel on a socket that is sent with the request, which gives
//! back-pressure both ways. Shutting down the writing side ends the request's body; closing the
//! socket abandons the exchange.

use run_code_policy::Denial;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FetchRequest {
    pub method: String,
    pub url: String,
    /// One character for each byte, as the Fetch standard has it.
    pub headers: Vec<(String, String)>,
    pub has_body: bool,
    /// A body without one is sent in chunks.
    pub content_length: Option<u64>,
    pub checks_certificates: bool,
}

/// Every event but `Head` is the last of its exchange.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FetchEvent {
    Head {
        status: u16,
        reason: String,
        headers: Vec<(String, String)>,
    },
    /// The whole body has been written to the socket. The socket's end alone does not say so.
    Complete,
    Failed(FetchFailure),
    Denied(Box<Denial>),
}

/// The fields of the error that Node gives as a failed fetch's `cause`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FetchFailure {
    pub message: String,
    pub code: Option<String>,
    /// The system's positive number, from which the worker takes the code.
    pub errno: Option<i32>,
    pub syscall: Option<String>,
    /// The host and port that could not be reached: the proxy's, if there is one.
    pub peer: Option<(String, u16)>,
}
