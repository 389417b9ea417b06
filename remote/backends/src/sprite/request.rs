//! One call of the API, and when it is tried again.

use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::error::Refusal;
use super::{Client, Error, ErrorKind, Result, Sprite};

pub(super) const MAX_ATTEMPTS: u32 = 5;
const MAX_ANSWER_BYTES: usize = 16 << 20;

pub(super) struct Request<'a> {
    pub client: &'a Client,
    /// This completes "cannot ...", as `list the Sprites` does.
    pub action: String,
    pub headers: HeaderMap,
    /// How long the service may be silent.
    pub wait: Duration,
    /// Says whether an attempt got no answer, so that what a later one finds may be its doing.
    pub lost_an_answer: bool,
    method: Method,
    sprite: Option<&'a str>,
    path: Vec<&'a str>,
    query: Vec<(&'static str, String)>,
    body: Option<Value>,
    repeatable: bool,
}

impl Client {
    /// Begins a request to `/v1/sprites`.
    pub(super) fn request(&self, method: Method, action: String) -> Request<'_> {
        Request {
            client: self,
            action,
            headers: HeaderMap::new(),
            wait: self.patience.answer,
            lost_an_answer: false,
            method,
            sprite: None,
            path: Vec::new(),
            query: Vec::new(),
            body: None,
            repeatable: true,
        }
    }

    pub(super) fn backoff(&self, attempt: u32) -> Duration {
        // Uneven, so that the workers of a pool do not come back together.
        (self.patience.retry * (1 << (attempt - 1))).mul_f64(0.75 + fastrand::f64() / 2.0)
    }
}

impl Sprite {
    /// The Sprite's name completes `action`, as in `list the services of`.
    pub(super) fn request<'a>(&'a self, method: Method, path: &[&'a str], action: &str) -> Request<'a> {
        let action = self.client.quote(&format!("{action} the Sprite {}", self.name));
        Request { sprite: Some(&self.name), path: path.to_vec(), ..self.client.request(method, action) }
    }
}

impl Request<'_> {
    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn body(self, body: impl Serialize) -> Self {
        Self { body: serde_json::to_value(body).ok(), ..self }
    }

    pub fn waiting(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Marks a call that must not take effect twice.
    pub fn at_most_once(self) -> Self {
        Self { repeatable: false, ..self }
    }

    fn url(&self) -> Result<Url> {
        let names = self.sprite.iter().chain(&self.path);
        // These would vanish from the path, and the request would reach another route.
        if let Some(name) =
            names.clone().find(|name| matches!(name.trim(), "" | "." | "..") || name.contains(char::is_control))
        {
            return Err(Error::new(ErrorKind::Invalid, format!("cannot {}: {name:?} is not a name", self.action)));
        }
        let mut url = self.client.base_url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["v1", "sprites"]).extend(names);
        }
        Ok(url)
    }

    /// Gives the start of a successful answer.
    pub async fn send(&mut self) -> Result<Response> {
        let url = self.url()?;
        let (mut attempt, mut timeouts, mut waited) = (0, 0, Duration::ZERO);
        loop {
            attempt += 1;
            let mut request = self.client.http.request(self.method.clone(), url.clone()).headers(self.headers.clone());
            request = request.query(&self.query);
            if let Some(body) = &self.body {
                request = request.json(body);
            }
            let mut delay = self.client.backoff(attempt);
            let mut declined = false;
            let error = match timeout(self.wait, request.send()).await {
                Ok(Ok(answer)) if answer.status().is_success() || answer.status().is_informational() => {
                    return Ok(answer);
                }
                Ok(Ok(answer)) => {
                    let refusal = self.refusal(answer).await;
                    if let Some(name) = self.missing_sprite(&refusal).await {
                        return Err(Error::no_such_sprite(name));
                    }
                    declined =
                        matches!(refusal.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
                    delay = refusal.retry_after.unwrap_or(delay);
                    refusal.into_error(&self.action)
                }
                Ok(Err(error)) if error.is_connect() && !self.lost_an_answer => {
                    return Err(self.client.unreachable(&error));
                }
                Ok(Err(error)) => Error::unanswered(&self.action, &self.client.root_cause(&error)),
                Err(_) => {
                    timeouts += 1;
                    self.timed_out()
                }
            };
            let unanswered = error.kind == ErrorKind::Unanswered;
            self.lost_an_answer |= unanswered;
            waited = waited.saturating_add(delay);
            let safe = declined || (unanswered && self.repeatable);
            if !safe || attempt == MAX_ATTEMPTS || timeouts == 2 || waited > self.wait {
                return Err(error);
            }
            sleep(delay).await;
        }
    }

    pub async fn json<T: DeserializeOwned + Default>(&mut self) -> Result<T> {
        let answer = self.send().await?;
        let body = self.read_all(answer).await?;
        let parsed = if body.trim_ascii().is_empty() { Ok(None) } else { serde_json::from_slice(&body) };
        parsed.map(Option::unwrap_or_default).map_err(|error| {
            let (action, cause) = (&self.action, self.client.root_cause(&error));
            Error::other(format!(
                "cannot {action}: the answer is not that of Sprites ({cause}); check baseURL in sprites.json"
            ))
        })
    }

    pub fn timed_out(&self) -> Error {
        Error::unanswered(&self.action, &format!("silent for {:?}; a Sprite can be slow to wake", self.wait))
    }

    /// Adds more of the answer to `buffer`, or gives false at its end.
    pub async fn read_more(&self, answer: &mut Response, buffer: &mut Vec<u8>) -> Result<bool> {
        if buffer.len() > MAX_ANSWER_BYTES {
            return Err(Error::other(format!("cannot {}: the answer is over 16 MB", self.action)));
        }
        let chunk = timeout(self.wait, answer.chunk()).await.map_err(|_| self.timed_out())?;
        let chunk = chunk.map_err(|error| Error::unanswered(&self.action, &self.client.root_cause(&error)))?;
        Ok(chunk.map(|chunk| buffer.extend_from_slice(&chunk)).is_some())
    }

    async fn read_all(&self, mut answer: Response) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while self.read_more(&mut answer, &mut body).await? {}
        Ok(body)
    }

    async fn refusal(&self, answer: Response) -> Refusal {
        let (status, retry_after) = (answer.status(), answer.headers().get(RETRY_AFTER).cloned());
        let body = self.read_all(answer).await.unwrap_or_default();
        let retry_after = retry_after.as_ref().and_then(|value| value.to_str().ok());
        Refusal::new(self.client, status, retry_after, &String::from_utf8_lossy(&body))
    }

    async fn missing_sprite(&self, refusal: &Refusal) -> Option<&str> {
        let name = self.sprite?;
        let missing = match refusal.status {
            StatusCode::NOT_FOUND => refusal.reason.contains("sprite not found"),
            // That is also said of a real failure, so the list decides.
            StatusCode::INTERNAL_SERVER_ERROR if self.path.is_empty() || refusal.reason.contains("retrieve sprite") => {
                self.client.is_unlisted(name).await
            }
            _ => false,
        };
        missing.then_some(name)
    }
}
