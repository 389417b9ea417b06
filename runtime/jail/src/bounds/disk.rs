//! Watches the free space of the disks that a run can write.

use std::path::PathBuf;

use run_code_policy::{Kind, MB, Policy, Reason, Right};
use run_code_protocol::init::Overrun;

use crate::broker::is_kernels;

/// This much is left for the user's other programs, or a twentieth of a smaller disk.
const RESERVE_BYTES: u64 = 1024 * MB as u64;

/// A place on each disk, with the free bytes below which the run is stopped.
pub struct Disks(Vec<(PathBuf, u64)>);

fn free_and_total(place: &PathBuf) -> Option<(u64, u64)> {
    let volume = rustix::fs::statvfs(place).ok()?;
    Some((volume.f_bavail.saturating_mul(volume.f_frsize), volume.f_blocks.saturating_mul(volume.f_frsize)))
}

impl Disks {
    pub fn of(policy: &Policy) -> Self {
        let writable = policy.files.iter().filter(|rule| rule.right == Right::Write && rule.reason != Reason::Pinned);
        let directories = writable.filter(|rule| !is_kernels(&rule.path) && !rule.source.is_layered());
        let mut places = Vec::from_iter(directories.filter_map(|rule| {
            let found = rule.found.filter(|found| found.kind == Kind::Directory)?;
            Some((found.device, policy.redirect(&rule.path).unwrap_or_else(|| rule.path.clone())))
        }));
        // Under `host` one rule covers all, and the project may be on any disk.
        places.extend(
            policy.history.iter().filter(|_| !policy.needs_jail()).map(|history| (u64::MAX, history.project.clone())),
        );
        places.sort_by_key(|(device, _)| *device);
        places.dedup_by_key(|(device, _)| *device);
        let watched = places.into_iter().filter_map(|(_, place)| {
            let (free, total) = free_and_total(&place)?;
            // On a disk that is nearly full already, a run must still be able to tidy up.
            Some((place, RESERVE_BYTES.min(total / 20).min(free / 2)))
        });
        Self(watched.collect())
    }

    pub fn overrun(&self) -> Option<Overrun> {
        self.0.iter().find_map(|(place, least)| {
            let (free_bytes, _) = free_and_total(place).filter(|(free, _)| free < least)?;
            Some(Overrun::Disk { place: place.clone(), free_bytes })
        })
    }
}
