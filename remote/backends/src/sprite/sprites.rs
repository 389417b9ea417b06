//! Listing, creating and destroying Sprites.

use std::collections::HashSet;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Client, Error, ErrorKind, Result, or_default};

const MAX_NAME_LENGTH: usize = 63;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct SpriteInfo {
    pub name: String,
    /// `running`, `warm` or `cold`. It can be wrong, so it says nothing about readiness.
    pub status: Option<String>,
    pub url: Option<String>,
    pub url_settings: Option<UrlSettings>,
    pub created_at: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct UrlSettings {
    /// `sprite`, which is private, or `public`.
    pub auth: Option<String>,
}

#[derive(Default, Deserialize)]
struct Page {
    #[serde(deserialize_with = "or_default")]
    sprites: Vec<SpriteInfo>,
    has_more: Option<bool>,
    next_continuation_token: Option<String>,
}

impl Client {
    /// Lists the Sprites whose names start with `prefix`, which may be empty.
    pub async fn list(&self, prefix: &str) -> Result<Vec<SpriteInfo>> {
        let mut sprites = Vec::new();
        let mut seen = HashSet::new();
        let mut continuation = String::new();
        // `has_more` can come without a token, which is then that of the first page.
        while seen.insert(continuation.clone()) {
            let mut request = self.request(Method::GET, "list the Sprites".into());
            for (name, value) in [("prefix", prefix), ("continuation_token", &continuation)] {
                if !value.is_empty() {
                    request = request.query(name, value);
                }
            }
            let page: Page = request.json().await?;
            sprites.extend(page.sprites);
            continuation = page.next_continuation_token.filter(|_| page.has_more == Some(true)).unwrap_or_default();
        }
        Ok(sprites)
    }

    /// Says whether the list lacks a Sprite. The future is boxed, because a request can end up here.
    pub(super) fn is_unlisted<'a>(&'a self, name: &'a str) -> BoxFuture<'a, bool> {
        async move { self.list(name).await.is_ok_and(|all| all.iter().all(|sprite| sprite.name != name)) }.boxed()
    }

    pub async fn get(&self, name: &str) -> Result<Option<SpriteInfo>> {
        match self.sprite(name).request(Method::GET, &[], "look up").json().await {
            Err(error) if matches!(error.kind, ErrorKind::NoSuchSprite | ErrorKind::NotFound) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Its URL is private. One that exists already is a [`ErrorKind::Conflict`].
    pub async fn create(&self, name: &str) -> Result<SpriteInfo> {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if !(1..=MAX_NAME_LENGTH).contains(&name.len()) || !name.bytes().all(allowed) {
            let rule = format!("use up to {MAX_NAME_LENGTH} lower-case letters, digits and hyphens");
            return Err(Error::new(ErrorKind::Invalid, format!("{:?} cannot name a Sprite; {rule}", self.quote(name))));
        }
        let mut request = self
            .request(Method::POST, format!("create the Sprite {name}"))
            .body(json!({ "name": name, "runtime": "dev", "wait_for_capacity": true }))
            .waiting(self.patience.answer * 4);
        match request.json().await {
            // A duplicate is 409 or 400.
            Err(error) if matches!(error.kind, ErrorKind::Conflict | ErrorKind::Invalid) => match self.get(name).await?
            {
                Some(created) if request.lost_an_answer => Ok(created),
                Some(_) => Err(Error::new(ErrorKind::Conflict, format!("a Sprite named {name} exists already"))),
                None => Err(error),
            },
            created => created,
        }
    }

    pub async fn destroy(&self, name: &str) -> Result<()> {
        let sprite = self.sprite(name);
        let mut request = sprite.request(Method::DELETE, &[], "destroy");
        match request.send().await {
            Err(error) if matches!(error.kind, ErrorKind::NoSuchSprite | ErrorKind::NotFound) => {
                if request.lost_an_answer { Ok(()) } else { Err(Error::no_such_sprite(name)) }
            }
            answer => answer.map(drop),
        }
    }
}
