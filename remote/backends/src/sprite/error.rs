//! What went wrong, in words that name the remedy.

use std::time::Duration;

use reqwest::StatusCode;
use run_code_policy::quote;
use serde_json::Value;

use super::Client;
use crate::BackendError;

const MAX_QUOTED_CHARS: usize = 500;

pub type Result<T> = std::result::Result<T, Error>;

/// Its message never holds the token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NoSuchSprite,
    /// The Sprite is there, but not the service, session or route.
    NotFound,
    /// It exists already, or is in the wrong state.
    Conflict,
    /// The service will not take the request as it is.
    Invalid,
    /// The token is wrong, or is restricted.
    Denied,
    RateLimited,
    /// Nothing was done.
    Unreachable,
    /// No whole answer came, so it may have been done.
    Unanswered,
    Other,
}

impl Error {
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(super) fn other(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    pub(super) fn no_such_sprite(name: &str) -> Self {
        let remedy = format!("`pi-run-code env create {name}` makes it, and `pi-run-code env list` shows the others");
        Self::new(ErrorKind::NoSuchSprite, format!("there is no Sprite named {name}; {remedy}"))
    }

    pub(super) fn unanswered(action: &str, cause: &str) -> Self {
        let message = format!(
            "Sprites gave no whole answer when asked to {action} ({cause}), so it may or may not have been done; \
             check the connection, and try again"
        );
        Self::new(ErrorKind::Unanswered, message)
    }
}

impl From<Error> for BackendError {
    fn from(error: Error) -> Self {
        Self(error.message)
    }
}

/// An answer other than success.
pub(super) struct Refusal {
    pub status: StatusCode,
    /// The service's own words, fit to be shown.
    pub reason: String,
    pub retry_after: Option<Duration>,
}

impl Refusal {
    /// The body is `{error}`, `{errors}`, `{error, message, ...}` for a limit, or plain text.
    pub fn new(client: &Client, status: StatusCode, retry_after: Option<&str>, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let listed = json["errors"].as_array().into_iter().flatten();
        let mut parts: Vec<String> = [&json["error"], &json["message"]]
            .into_iter()
            .chain(listed)
            .filter_map(Value::as_str)
            .map(Into::into)
            .collect();
        if parts.is_empty() {
            parts.push(body.to_owned());
        }
        let figures = ["limit", "current_count", "window_seconds"].into_iter().filter(|name| json[name].is_number());
        parts.extend(figures.map(|name| format!("{} {}", name.replace('_', " "), json[name])));
        let seconds = json["retry_after_seconds"].as_f64().or_else(|| retry_after?.trim().parse().ok());
        let retry_after = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Self { status, reason: client.quote(&parts.join(", ")), retry_after }
    }

    pub fn into_error(self, action: &str) -> Error {
        let Self { status, reason, retry_after } = self;
        let (kind, remedy) = match status.as_u16() {
            400 | 422 => (ErrorKind::Invalid, String::new()),
            401 => {
                (ErrorKind::Denied, "; set SPRITES_TOKEN, or the variable that tokenEnv names, to a valid token".into())
            }
            403 => (ErrorKind::Denied, "; keep within that rule, or use a token without it".into()),
            404 => (ErrorKind::NotFound, String::new()),
            409 => (ErrorKind::Conflict, String::new()),
            429 => match retry_after {
                Some(delay) => (ErrorKind::RateLimited, format!("; try again in {} s", delay.as_secs_f64().ceil())),
                None => (ErrorKind::RateLimited, "; try again later, or with fewer Sprites running".into()),
            },
            300..400 => (ErrorKind::Other, "; check baseURL in sprites.json".into()),
            502 | 504 => return Error::unanswered(action, &format!("HTTP {status}")),
            500.. => (ErrorKind::Other, "; try again later".into()),
            _ => (ErrorKind::Other, String::new()),
        };
        let reason = if reason.is_empty() { status.canonical_reason().unwrap_or("no reason given") } else { &reason };
        Error::new(kind, format!("cannot {action}: {reason} (HTTP {}){remedy}", status.as_u16()))
    }
}

impl Client {
    /// Makes the service's text fit for a message: one short line, without the token.
    pub(super) fn quote(&self, text: &str) -> String {
        let text = text.replace(&*self.token, "<token>");
        quote::plain(&String::from_iter(text.trim().chars().take(MAX_QUOTED_CHARS)).replace(['\r', '\n', '\t'], " "))
    }

    pub(super) fn root_cause(&self, error: &(dyn std::error::Error + 'static)) -> String {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        self.quote(&root.to_string())
    }

    pub(super) fn unreachable(&self, error: &reqwest::Error) -> Error {
        let (origin, cause) = (self.base_url.origin().ascii_serialization(), self.root_cause(error));
        let message =
            format!("cannot reach Sprites at {origin}: {cause}; check the network, and baseURL in sprites.json");
        Error::new(ErrorKind::Unreachable, message)
    }
}
