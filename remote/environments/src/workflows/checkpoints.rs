use serde_json::Value;

use crate::open_environment::OpenEnvironment;
use crate::provider::{Checkpoint, no_deletion};
use crate::report::{readable, table};
use crate::{Error, Executor, Report, Result, SELECTED, names, safeguards};

/// These begin the comments of the checkpoints that we take by ourselves.
pub const AUTOMATIC: &str = "Automatic, before ";
pub const KNOWN_GOOD: &str = "Known good, after bootstrap";
pub const CI_FAILED: &str = "CI failed: ";
const MAX_COMMENT_BYTES: usize = 1000;
const MAX_DIFFERENCES: usize = 400;

impl Executor {
    pub(crate) async fn take_checkpoint(&self, target: &OpenEnvironment, comment: &str) -> Result<String> {
        if comment.len() > MAX_COMMENT_BYTES {
            return Err(Error::Usage(format!("a checkpoint's comment may have {MAX_COMMENT_BYTES} bytes at most")));
        }
        target.environment.checkpoint(readable(comment).replace('\n', " ").trim()).await
    }

    pub(crate) async fn checkpoint(&self, target: &OpenEnvironment, comment: &str) -> Result<Report> {
        let id = self.take_checkpoint(target, comment).await?;
        Ok(Report::new(format!("Took checkpoint {id} of {}.", target.description)).with("id", id))
    }

    pub(crate) async fn auto_checkpoint(&self, tool: &str, parameters: &Value) -> Result<Report> {
        let none = || Ok(Report::new("No checkpoint is due.").with("id", Value::Null));
        let has_target = self.selected().is_some() || self.is_inside();
        if !has_target || !safeguards::is_checkpoint_due(self.config.checkpoint.mode, tool, parameters) {
            return none();
        }
        let taken = match self.open(SELECTED).await {
            // Somebody else's container has no checkpoints. One that does not exist has nothing to lose, and
            // the call may be the one that makes it.
            Err(Error::Refused(_)) => return none(),
            Err(Error::NotFound(_)) if ["sprite_bootstrap", "sprite_manage"].contains(&tool) => return none(),
            Err(error) => Err(error),
            Ok(target) => {
                let prompt = parameters["prompt"].as_str().map(|prompt| format!("the prompt \"{prompt:.100}\""));
                self.checkpoint(&target, &format!("{AUTOMATIC}{}", prompt.unwrap_or_else(|| format!("{tool:.100}"))))
                    .await
            }
        };
        taken.map_err(|error| {
            error.and(&format!(
                "No checkpoint could be taken, so {tool} was not run. The user can set checkpoint.mode to \"off\" in \
                 sprites.json to work without them."
            ))
        })
    }

    pub(crate) async fn checkpoints(&self, target: &OpenEnvironment, id: Option<&str>) -> Result<Report> {
        let all = match id {
            Some(id) => vec![find(target, id).await?],
            None => target.environment.checkpoints().await?,
        };
        let row = |each: &Checkpoint| {
            [each.id.clone(), each.created.clone().unwrap_or_default(), each.comment.clone().unwrap_or_default()]
        };
        Ok(Report::new(table(all.iter().map(row), "No checkpoints.")).with("checkpoints", all))
    }

    pub(crate) async fn compare_checkpoints(
        &self,
        target: &OpenEnvironment,
        from: &str,
        to: Option<&str>,
    ) -> Result<Report> {
        for id in [from].into_iter().chain(to) {
            find(target, id).await?;
        }
        self.say("Reading all the files of both");
        let mut all = target.environment.compare_checkpoints(from, to).await?;
        // The project's own files come first, and are the last to be cut off.
        all.sort_by_key(|each| !std::path::Path::new(&each.path).starts_with(&target.cwd));
        let count = all.len();
        all.truncate(MAX_DIFFERENCES);
        let rows = table(all.iter().map(|each| [each.change.to_owned(), each.path.clone()]), "No file differs.");
        let more = if count > all.len() { format!("\nand {} more", count - all.len()) } else { String::new() };
        Ok(Report::new(rows + &more).with("count", count).with("differences", all))
    }

    pub(crate) async fn delete_checkpoint(&self, target: &OpenEnvironment, id: &str) -> Result<Report> {
        if target.is_hosted {
            return Err(no_deletion());
        }
        let comment = find(target, id).await?.comment.map(|comment| format!(" ({comment})")).unwrap_or_default();
        let question = format!("Delete checkpoint {id} of {}?", target.description);
        self.confirmation.require(question, format!("You can then no longer go back to {id}{comment}."))?;
        target.environment.delete_checkpoint(id).await?;
        Ok(Report::new(format!("Deleted checkpoint {id} of {}.", target.description)))
    }

    pub(crate) async fn restore(&self, target: &OpenEnvironment, id: &str) -> Result<Report> {
        let comment = find(target, id).await?.comment.map(|comment| format!(" ({comment})")).unwrap_or_default();
        self.confirmation.require(
            format!("Restore checkpoint {id} of {}?", target.description),
            format!("All that changed since {id}{comment} is lost. Running commands end, and services start again."),
        )?;
        let _whole = self.uninterrupted().await;
        target.environment.restore(id).await?;
        if target.name != SELECTED {
            // A Sprite may take a while to run commands again.
            let ready = self.sh_with_retries(&target.reconnected(), "run a command", ":", b"").await;
            ready.map_err(|error| error.and(&format!("Checkpoint {id} itself was restored.")))?;
        }
        Ok(Report::new(format!("Restored checkpoint {id} of {}.", target.description)).with("id", id))
    }
}

async fn find(target: &OpenEnvironment, id: &str) -> Result<Checkpoint> {
    names::check("a checkpoint's id", id)?;
    let all = target.environment.checkpoints().await?;
    let newest = Vec::from_iter(all.iter().take(10).map(|each| each.id.as_str())).join(", ");
    let others = if all.is_empty() { "it has none".into() } else { format!("its newest are {newest}") };
    let found = all.into_iter().find(|each| each.id == id);
    found.ok_or_else(|| Error::NotFound(format!("{} has no checkpoint {id}; {others}", target.description)))
}
