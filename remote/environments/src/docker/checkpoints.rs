//! Checkpoints as images, and a restore as a new container that takes the old one's name.
//!
//! The old container is only stopped until the new one stands, so any failure can go back to it.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use bollard::models::{ContainerConfig, ContainerCreateBody, ContainerInspectResponse, HostConfig, ImageSummary};
use bollard::query_parameters::{
    CommitContainerOptions, ListImagesOptions, RemoveImageOptions, RenameContainerOptions,
};

use super::{Docker, INSTANCE_LABEL, NAME_LABEL, has_status, label};
use crate::lock::Lock;
use crate::provider::Checkpoint;
use crate::workflows::{AUTOMATIC, CI_FAILED, KNOWN_GOOD};
use crate::{Error, Result};

const COMMENT_LABEL: &str = "pi-run-code.comment";
/// This many checkpoints of each automatic kind are kept. Each holds all that changed since the container was made.
const KEPT_OF_A_KIND: usize = 20;
/// A commit of a large container takes longer than the client waits by default.
const COMMIT_PATIENCE: std::time::Duration = std::time::Duration::from_secs(1800);

/// No environment's name has a dot.
pub(super) fn incoming(name: &str) -> String {
    format!("{name}.restoring")
}

fn outgoing(name: &str) -> String {
    format!("{name}.replaced")
}

/// No registry is ever asked for a name under `localhost`.
fn repository(name: &str, instance: &str) -> String {
    format!("localhost/pi-run-code/{name}/{instance}")
}

fn repository_of(name: &str, container: &ContainerInspectResponse) -> String {
    repository(name, label(container, INSTANCE_LABEL).unwrap_or("0"))
}

impl Docker {
    pub(super) async fn take_turn(&self, name: &str) -> Result<Lock> {
        Lock::take(&self.state, &format!("docker-{name}")).await
    }

    async fn existing(&self, name: &str) -> Result<ContainerInspectResponse> {
        self.inspect_any(name).await?.ok_or_else(|| Error::NotFound(format!("the container {name} is gone")))
    }

    pub(super) async fn image_of(&self, name: &str, id: &str) -> Result<String> {
        Ok(format!("{}:{id}", repository_of(name, &self.existing(name).await?)))
    }

    pub(super) async fn delete_checkpoint(&self, name: &str, id: &str) -> Result<()> {
        let _turn = self.take_turn(name).await?;
        self.remove_leftovers(name).await?;
        let container = self.existing(name).await?;
        let repository = repository_of(name, &container);
        let image = format!("{repository}:{id}");
        if container.config.and_then(|config| config.image).as_ref() == Some(&image) {
            return Err(Error::Refused(format!(
                "{name} was restored from {id} and rests on it; restore another first"
            )));
        }
        let all = self.numbered(&repository).await?;
        // Deleting any other needs no room on the disk, since the newest still shows the last number.
        if all.first().is_some_and(|(_, newest)| newest.id == id) {
            let last = self.last_number(&repository, &all).to_string();
            let stored = run_code_config::store(&self.number_record(&repository), last.as_bytes());
            stored.map_err(|error| Error::Failed(format!("{id} stays, since its number must be recorded: {error}")))?;
        }
        self.remove_image(&image, false).await
    }

    /// Gives the file with the last number that was given out before a deletion. An id that a session or a script
    /// still holds must not come to mean other files.
    fn number_record(&self, repository: &str) -> PathBuf {
        self.state.join("environments/v1/numbers").join(repository)
    }

    fn last_number(&self, repository: &str, checkpoints: &[(u64, Checkpoint)]) -> u64 {
        let recorded = fs::read_to_string(self.number_record(repository)).ok().and_then(|text| text.parse().ok());
        checkpoints.first().map(|(number, _)| *number).max(recorded).unwrap_or(0)
    }

    /// Lists each tag that matches, with its image.
    async fn tagged(&self, repository: &str) -> Result<Vec<(String, ImageSummary)>> {
        let filters = Some(HashMap::from([("reference".into(), vec![repository.into()])]));
        let images = self.engine.client().list_images(Some(ListImagesOptions { filters, ..Default::default() })).await;
        let images = images.map_err(self.failure("list the checkpoints".into()))?;
        let tags = images.iter().flat_map(|image| image.repo_tags.iter().map(|tag| (tag.clone(), image.clone())));
        Ok(tags.filter(|(tag, _)| tag.starts_with(repository.trim_end_matches('*'))).collect())
    }

    async fn numbered(&self, repository: &str) -> Result<Vec<(u64, Checkpoint)>> {
        let checkpoint = |(tag, mut image): (String, ImageSummary)| {
            let id = tag.rsplit_once(':')?.1;
            let created = jiff::Timestamp::from_second(image.created).ok().map(|time| time.to_string());
            let comment = image.labels.remove(COMMENT_LABEL).filter(|comment| !comment.is_empty());
            Some((id.strip_prefix('v')?.parse().ok()?, Checkpoint { id: id.into(), created, comment }))
        };
        let mut all = Vec::from_iter(self.tagged(repository).await?.into_iter().filter_map(checkpoint));
        all.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
        Ok(all)
    }

    pub(super) async fn checkpoints(&self, name: &str) -> Result<Vec<Checkpoint>> {
        let all = self.numbered(&repository_of(name, &self.existing(name).await?)).await?;
        Ok(all.into_iter().map(|(_, checkpoint)| checkpoint).collect())
    }

    pub(super) async fn checkpoint(&self, name: &str, comment: &str) -> Result<String> {
        let _turn = self.take_turn(name).await?;
        let repository = repository_of(name, &self.existing(name).await?);
        let earlier = self.numbered(&repository).await?;
        let id = format!("v{}", self.last_number(&repository, &earlier).saturating_add(1));
        let options = CommitContainerOptions {
            container: Some(name.into()),
            repo: Some(repository.clone()),
            tag: Some(id.clone()),
            pause: true,
            ..CommitContainerOptions::default()
        };
        let config =
            ContainerConfig { labels: Some([(COMMENT_LABEL.into(), comment.into())].into()), ..Default::default() };
        let client = self.engine.client().clone().with_timeout(COMMIT_PATIENCE);
        client.commit_container(options, config).await.map_err(self.failure(format!("take a checkpoint of {name}")))?;
        for kind in [AUTOMATIC, CI_FAILED, KNOWN_GOOD] {
            let alike = earlier.iter().filter(|(_, old)| old.comment.as_ref().is_some_and(|it| it.starts_with(kind)));
            for (_, old) in alike.skip(KEPT_OF_A_KIND - usize::from(comment.starts_with(kind))) {
                // The one that the container was restored from stays.
                _ = self.remove_image(&format!("{repository}:{}", old.id), false).await;
            }
        }
        Ok(id)
    }

    pub(super) async fn restore(&self, name: &str, id: &str) -> Result<()> {
        let _turn = self.take_turn(name).await?;
        self.remove_leftovers(name).await?;
        let old = self.existing(name).await?;
        let (old_id, config) = (old.id.clone().unwrap_or_default(), old.config.clone().unwrap_or_default());
        let volumes_from = old.mounts.as_ref().is_some_and(|mounts| !mounts.is_empty()).then(|| vec![old_id.clone()]);
        // The rest of the config is in the image.
        let body = ContainerCreateBody {
            image: Some(format!("{}:{id}", repository_of(name, &old))),
            hostname: config.hostname.filter(|hostname| hostname == name),
            host_config: Some(HostConfig { volumes_from, ..old.host_config.unwrap_or_default() }),
            ..ContainerCreateBody::default()
        };
        let unchanged = |error: Error| error.and(&format!("The files of {name} are as they were."));
        let new_id = self.create_container(&incoming(name), body).await.map_err(unchanged)?;
        let swapped = async {
            // First, since the services of both may want the same ports of the host.
            let stopped = self.engine.client().stop_container(&old_id, None).await;
            stopped.map_err(self.failure(format!("stop {name}")))?;
            self.start_and_check(&new_id, &incoming(name)).await?;
            self.rename(&old_id, &outgoing(name)).await?;
            self.rename(&new_id, name).await
        };
        if let Err(error) = swapped.await {
            let back = async {
                self.remove(&new_id, false).await?;
                if self.inspect_any(name).await?.is_none() {
                    self.rename(&old_id, name).await?;
                }
                self.start(&old_id).await
            };
            return Err(match back.await {
                Ok(()) => unchanged(error),
                Err(second) => {
                    error.and(&format!("The old container is kept, and the next command starts it: {second}"))
                }
            });
        }
        self.remove(&old_id, false).await
    }

    async fn rename(&self, id: &str, name: &str) -> Result<()> {
        let renamed = self.engine.client().rename_container(id, RenameContainerOptions { name: name.into() }).await;
        renamed.map_err(self.failure(format!("name a container {name}")))
    }

    async fn is_part_of(&self, container: &str, name: &str) -> Result<bool> {
        Ok(self.inspect_any(container).await?.is_some_and(|found| label(&found, NAME_LABEL) == Some(name)))
    }

    /// Puts the old container back if a restore died while the name was free. Says whether to look again.
    pub(super) async fn recover(&self, name: &str) -> Result<bool> {
        if !self.is_part_of(&outgoing(name), name).await? {
            return Ok(false);
        }
        let _turn = self.take_turn(name).await?;
        if self.inspect_any(name).await?.is_none() {
            self.rename(&outgoing(name), name).await?;
        }
        Ok(true)
    }

    /// Removes what a restore that died has left. The caller has the lock, and a container has the name.
    pub(super) async fn remove_leftovers(&self, name: &str) -> Result<()> {
        for leftover in [incoming(name), outgoing(name)] {
            if self.is_part_of(&leftover, name).await? {
                self.remove(&leftover, false).await?;
            }
        }
        Ok(())
    }

    async fn remove_image(&self, tag: &str, force: bool) -> Result<()> {
        match self
            .engine
            .client()
            .remove_image(tag, Some(RemoveImageOptions { force, ..Default::default() }), None)
            .await
        {
            Err(error) if !has_status(&error, 404) => Err(self.failure(format!("remove the checkpoint {tag}"))(error)),
            _ => Ok(()),
        }
    }

    /// Removes an environment's checkpoints, and those of earlier environments of that name.
    pub(super) async fn remove_checkpoints(&self, name: &str) -> Result<()> {
        for (tag, _) in self.tagged(&repository(name, "*")).await? {
            self.remove_image(&tag, true).await?;
        }
        _ = fs::remove_dir_all(self.number_record(&repository(name, "")));
        Ok(())
    }
}
