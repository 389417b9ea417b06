//! Compares the files of two containers, by reading all of each. Times are left out, since a restore changes some.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use bollard::models::ContainerCreateBody;
use futures_util::TryStreamExt;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

use super::Docker;
use crate::provider::Difference;
use crate::{Error, Result};

/// The engine makes these anew for each container.
const ENGINES_OWN: [&str; 9] = [
    "dev",
    "proc",
    "sys",
    ".dockerenv",
    "etc/hostname",
    "etc/hosts",
    "etc/resolv.conf",
    "sbin/docker-init",
    "usr/sbin/docker-init",
];

type Digests = BTreeMap<PathBuf, blake3::Hash>;

fn digests(archive: impl Read) -> io::Result<Digests> {
    let (mut archive, mut all) = (tar::Archive::new(BufReader::with_capacity(1 << 20, archive)), Digests::new());
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (header, path) = (entry.header(), entry.path()?.components().collect::<PathBuf>());
        let facts = (header.entry_type(), header.mode()?, header.uid()?, header.gid()?, entry.link_name_bytes());
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{facts:?}").as_bytes()).update_reader(&mut entry)?;
        all.extend((!ENGINES_OWN.iter().any(|own| path.starts_with(own))).then(|| (path, hasher.finalize())));
    }
    Ok(all)
}

impl Docker {
    async fn digests_of_container(&self, container: &str) -> Result<Digests> {
        let unreadable = |error: io::Error| Error::Failed(format!("cannot read the files of {container}: {error}"));
        let (reader, writer) = io::pipe().map_err(unreadable)?;
        let mut writer = pipe::Sender::from_owned_fd(writer.into()).map_err(unreadable)?;
        let reading = tokio::task::spawn_blocking(move || digests(reader));
        let mut chunks = self.engine.client().export_container(container);
        // The reader stops at the archive's end, or at a fault that it reports.
        while let Some(chunk) = chunks.try_next().await.map_err(self.failure(format!("export {container}")))?
            && writer.write_all(&chunk).await.is_ok()
        {}
        drop(writer);
        reading.await.map_err(io::Error::other).flatten().map_err(unreadable)
    }

    /// The container that this makes is never started.
    async fn digests_of_checkpoint(&self, name: &str, id: &str) -> Result<Digests> {
        let body =
            ContainerCreateBody { image: Some(self.image_of(name, id).await?), ..ContainerCreateBody::default() };
        let container = self.create_container(&super::checkpoints::incoming(name), body).await?;
        let digests = self.digests_of_container(&container).await;
        self.remove(&container, true).await.and(digests)
    }

    pub(super) async fn compare(&self, name: &str, from: &str, to: Option<&str>) -> Result<Vec<Difference>> {
        let _turn = self.take_turn(name).await?;
        self.remove_leftovers(name).await?;
        let before = self.digests_of_checkpoint(name, from).await?;
        let after = match to {
            Some(to) => self.digests_of_checkpoint(name, to).await?,
            None => self.digests_of_container(name).await?,
        };
        let paths = std::collections::BTreeSet::from_iter(before.keys().chain(after.keys()));
        let difference = |path: &PathBuf| {
            let change = match (before.get(path), after.get(path)) {
                (old, new) if old == new => return None,
                (None, _) => "added",
                (_, None) => "removed",
                _ => "changed",
            };
            Some(Difference { path: format!("/{}", path.display()), change })
        };
        Ok(paths.into_iter().filter_map(difference).collect())
    }
}
