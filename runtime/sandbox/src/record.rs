//! The supervisor's part in a run's history: it takes snapshots where there is no broker, and seals the record.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use run_code_history::{History, Recorder, RunId, SaveError, UndoRequest};
use run_code_policy::{Access, HistorySettings, Note, Policy, normalize, quote};
use run_code_protocol::init::Created;
use tokio::task::spawn_blocking;

use crate::{Receipt, lock};

pub struct Record {
    id: RunId,
    policy: Arc<Policy>,
    receipt: Receipt,
    /// Started by the first snapshot.
    recorder: Arc<Mutex<Option<Recorder>>>,
    has_snapshots: AtomicBool,
    has_saved_all: AtomicBool,
}

impl Record {
    pub fn new(id: RunId, policy: Arc<Policy>, receipt: Receipt) -> Self {
        Self { id, policy, receipt, recorder: Arc::default(), has_snapshots: false.into(), has_saved_all: false.into() }
    }

    fn snapshot_settings(&self) -> Option<&HistorySettings> {
        self.policy.history.as_ref().filter(|_| !self.policy.brokered)
    }

    /// Saves the writable places before the first command. It fails with an errno.
    pub async fn before_command(&self) -> Result<(), i32> {
        let Some(settings) = self.snapshot_settings().filter(|_| !self.has_saved_all.load(Ordering::Relaxed)) else {
            return Ok(());
        };
        // Home or the whole machine cannot be copied for each call, so the project stands for such a place.
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_else(|| "/".into());
        let mut places = Vec::<PathBuf>::new();
        for place in self.policy.recorded_places().chain([&*settings.project]) {
            let is_new = !places.iter().any(|outer| place.starts_with(outer) && is_reached(&self.policy, outer, place));
            places.extend(
                (is_new && !home.starts_with(place) && self.policy.is_recorded(place)).then(|| place.to_owned()),
            );
        }
        for place in places {
            self.before_change(&place, true).await?;
        }
        self.has_saved_all.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Saves one path before the worker changes it. It fails with an errno.
    pub async fn before_change(&self, path: &Path, is_whole: bool) -> Result<(), i32> {
        let path = normalize(path).into_owned();
        let is_wanted =
            path.is_absolute() && self.policy.allows(Access::Write, &path) && self.policy.is_recorded(&path);
        let Some(settings) = self.snapshot_settings().filter(|_| is_wanted).cloned() else { return Ok(()) };
        self.has_snapshots.store(true, Ordering::Relaxed);
        let (id, recorder, policy, receipt) =
            (self.id, self.recorder.clone(), self.policy.clone(), self.receipt.clone());
        let saving = spawn_blocking(move || {
            let save = || {
                let recorder = &mut *lock(&recorder);
                let recorder = match recorder {
                    Some(recorder) => recorder,
                    none => none.insert(Recorder::start(std::fs::File::open("/")?.into(), &settings, id)?),
                };
                recorder.snapshot(&path, is_whole, &policy)
            };
            save().map_err(|error: SaveError| {
                receipt.warn(error.note(&path, &settings));
                error.errno().raw_os_error()
            })
        });
        saving.await.unwrap_or(Err(libc::EIO))
    }

    /// Seals the record once nothing of the run can write any more, and puts its changes in the receipt. What was `made`
    /// for the run counts as its own work.
    pub async fn seal(&self, has_broker_recorded: bool, label: impl FnOnce() -> String, made: Vec<PathBuf>) {
        let has_any = has_broker_recorded || self.has_snapshots.load(Ordering::Relaxed);
        let Some(settings) = self.policy.history.clone().filter(|_| has_any) else { return };
        let (id, recorder, label) = (self.id, self.recorder.clone(), label());
        let sealing = spawn_blocking(move || {
            lock(&recorder).take().into_iter().for_each(Recorder::end);
            History::open(&settings)?.seal(id, &label, &made)
        });
        match sealing.await.map_err(std::io::Error::other).flatten() {
            Ok(overview) => {
                overview.lost.iter().for_each(|path| self.receipt.warn(lost_note(path)));
                self.receipt.changed(overview);
            }
            Err(error) => self.receipt.warn(Note::run(format!("the run's changes could not be listed: {error}"))),
        }
    }

    /// Takes into the history what the init has set aside, by undoing that part of the run, and names each path.
    pub async fn set_aside(&self, created: Vec<Created>) {
        let mut request = UndoRequest::default();
        (request.id, request.paths) =
            (Some(self.id), created.iter().filter_map(|each| each.moved_to.clone()).collect());
        let mut undone = None;
        if let Some(settings) = self.policy.history.clone().filter(|_| !request.paths.is_empty()) {
            undone =
                spawn_blocking(move || History::open(&settings).ok()?.undo(&request, None).ok()).await.ok().flatten();
        }
        for Created { path, moved_to } in created {
            let outcome = match (moved_to, &undone) {
                (None, _) => "It is still there, and other tools may act on it: the user should review it.".into(),
                (Some(aside), Some(undone)) if aside.symlink_metadata().is_err() => format!(
                    "It has been set aside in the history, and `pi-run-code undo {}` brings it back as {}.",
                    undone.id,
                    quote::path(&aside)
                ),
                (Some(aside), _) => {
                    format!("It has been set aside as {}, so that nothing loads it.", quote::path(&aside))
                }
            };
            let path = quote::path(&path);
            self.receipt.warn(Note::run(format!("a command created {path}, which runs may not write. {outcome}")));
        }
    }
}

/// Says whether a walk of what may be written leads from one place to another beneath it.
fn is_reached(policy: &Policy, outer: &Path, inner: &Path) -> bool {
    inner
        .ancestors()
        .take_while(|directory| directory.starts_with(outer))
        .all(|directory| policy.allows(Access::Write, directory))
}

fn lost_note(path: &Path) -> Note {
    let most = run_code_history::MAX_IN_PLACE_BYTES >> 20;
    Note::run(format!(
        "{} was changed in place and cannot be restored: a file of more than {most} MB is not saved first.",
        quote::path(path)
    ))
}
