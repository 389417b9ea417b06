//! Answers that come as lines of JSON. Their status is 200 whatever happens, so the lines decide.

use serde_json::Value;

use super::request::Request;
use super::{Error, Result};

impl Request<'_> {
    /// Shows `each` every event up to `complete`, after which the service may leave the stream open.
    /// Gives false if the stream ends without one.
    pub async fn follow(&mut self, mut each: impl FnMut(&Value)) -> Result<bool> {
        let mut answer = self.send().await?;
        let mut buffer = Vec::new();
        loop {
            let more = self.read_more(&mut answer, &mut buffer).await?;
            let whole = if more { memchr::memrchr(b'\n', &buffer).map_or(0, |end| end + 1) } else { buffer.len() };
            for line in buffer[..whole].split(|&byte| byte == b'\n') {
                let Ok(event) = serde_json::from_slice::<Value>(line) else { continue };
                if event["type"] == "error" {
                    let reason = ["error", "message", "data"].iter().find_map(|field| event[field].as_str());
                    let reason = self.client.quote(reason.unwrap_or("no reason given"));
                    return Err(Error::other(format!("cannot {}: {reason}", self.action)));
                }
                each(&event);
                if event["type"] == "complete" {
                    return Ok(true);
                }
            }
            if !more {
                return Ok(false);
            }
            buffer.drain(..whole);
        }
    }

    pub async fn follow_to_completion(&mut self, each: impl FnMut(&Value)) -> Result<()> {
        match self.follow(each).await? {
            true => Ok(()),
            false => Err(Error::unanswered(&self.action, "its report ended early")),
        }
    }
}
