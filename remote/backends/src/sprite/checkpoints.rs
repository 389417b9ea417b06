//! Saved states of a Sprite's disk.

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Error, Result, Sprite, or_default};

/// This multiplies [`super::Patience::answer`]. A restore has been seen to take minutes.
const SLOW: u32 = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Checkpoint {
    pub id: String,
    /// It can be days before the checkpoint was asked for, so it gives no order.
    pub create_time: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub comment: String,
    #[serde(default, deserialize_with = "or_default")]
    pub is_auto: bool,
}

impl Sprite {
    /// Lists the checkpoints, newest first.
    pub async fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        let mut all: Vec<Checkpoint> =
            self.request(Method::GET, &["checkpoints"], "list the checkpoints of").json().await?;
        all.retain(|checkpoint| checkpoint.id != "Current");
        Ok(all)
    }

    /// Takes a checkpoint, and gives its id. After a lost answer there can be a second checkpoint of the same state.
    pub async fn create_checkpoint(&self, comment: &str) -> Result<String> {
        let body = if comment.is_empty() { json!({}) } else { json!({ "comment": comment }) };
        let request = self.request(Method::POST, &["checkpoint"], "take a checkpoint of").body(body);
        let mut id = None;
        request
            .waiting(self.client.patience.answer * SLOW)
            .follow_to_completion(|event| id = event["data"].as_str().and_then(announced_id).or(id.take()))
            .await?;
        if let Some(id) = id {
            return Ok(id);
        }
        let alike = self.checkpoints().await?.into_iter().filter(|checkpoint| checkpoint.comment == comment);
        let newest =
            alike.filter_map(|checkpoint| Some((checkpoint.id.strip_prefix('v')?.parse::<u64>().ok()?, checkpoint.id)));
        newest.max().map(|(_, id)| id).ok_or_else(|| {
            Error::other(format!("the Sprite {} reported a checkpoint that it does not list; try again", self.name))
        })
    }

    /// Ends every command in the Sprite. Its services come back.
    pub async fn restore(&self, id: &str) -> Result<()> {
        let request =
            self.request(Method::POST, &["checkpoints", id, "restore"], &format!("restore checkpoint {id} of"));
        request.waiting(self.client.patience.answer * SLOW).at_most_once().follow_to_completion(|_| {}).await
    }
}

/// No field holds the id. It is in a line `ID: v1`, and in `Checkpoint v1 created successfully`.
fn announced_id(line: &str) -> Option<String> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["ID:", id] | ["Checkpoint", id, "created", ..] => Some(id.to_owned()),
        _ => None,
    }
}
