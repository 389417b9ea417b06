//! A run's effects, notes and images, bounded whatever the worker reports. This is where they are worded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, Engine};
use run_code_history::Overview;
use run_code_policy::{Denial, Front, List, Note, Remedy, RunId, Topic};
use run_code_protocol::command::ExitStatus;
use run_code_protocol::{CommandEffect, CredentialEffect, Effects, Image, ImageTally};
use rustix::time::{ClockId, Timespec, clock_gettime};

const MAX_ENTRIES: usize = 200;
const MAX_NOTES: usize = 20;
const MAX_ENTRY_BYTES: usize = 1000;

#[derive(Clone)]
pub struct Receipt {
    entries: Arc<Mutex<Entries>>,
    front: Front,
    /// When the run began, by the clock that files are stamped with.
    pub(crate) began: Timespec,
}

#[derive(Default)]
struct Entries {
    effects: Effects,
    notes: Vec<String>,
    images: Vec<Image>,
    image_tally: ImageTally,
    /// Where each running command stands in the list.
    running: HashMap<i32, usize>,
    overflowed: bool,
    has_login_note: bool,
    /// The paths that refusals have asked to be granted for writing.
    write_grants: Vec<String>,
    id: Option<RunId>,
    jobs: Vec<String>,
    changes: Overview,
}

fn shortened(mut text: String) -> String {
    if text.len() > MAX_ENTRY_BYTES {
        text.truncate(text.floor_char_boundary(MAX_ENTRY_BYTES));
        text.push('…');
    }
    text
}

/// Adds an entry unless it is there already. It gives false if there was no room.
fn add_once(list: &mut Vec<String>, entry: String, room: usize) -> bool {
    let entry = shortened(entry);
    let is_listed = list.contains(&entry);
    let has_room = list.len() < room;
    if !is_listed && has_room {
        list.push(entry);
    }
    is_listed || has_room
}

impl Receipt {
    pub fn new(front: Front) -> Self {
        Self { entries: Arc::default(), front, began: clock_gettime(ClockId::RealtimeCoarse) }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        crate::lock(&self.entries)
    }

    fn add(&self, list: fn(&mut Effects) -> &mut Vec<String>, entry: String) {
        let entries = &mut *self.entries();
        entries.overflowed |= !add_once(list(&mut entries.effects), entry, MAX_ENTRIES);
    }

    pub fn written(&self, path: String) {
        self.add(|effects| &mut effects.written, path);
    }

    pub fn removed(&self, path: String) {
        self.add(|effects| &mut effects.removed, path);
    }

    /// Gives the run's id. One that never got a sandbox has one all the same.
    pub fn id(&self) -> RunId {
        *self.entries().id.get_or_insert_with(run_code_history::new_run_id)
    }

    pub(crate) fn set_id(&self, id: RunId) {
        self.entries().id = Some(id);
    }

    /// Adds what the run's record shows, which takes in what its commands did.
    pub(crate) fn changed(&self, changes: Overview) {
        // One more than fits shows that the list is cut.
        let text = |paths: [&[PathBuf]; 3]| {
            Vec::from_iter(
                paths.into_iter().flatten().take(MAX_ENTRIES + 1).map(|path| path.to_string_lossy().into_owned()),
            )
        };
        text([&changes.changed, &changes.created, &changes.created_directories])
            .into_iter()
            .for_each(|path| self.written(path));
        text([&changes.removed, &changes.removed_directories, &[]]).into_iter().for_each(|path| self.removed(path));
        self.entries().changes = changes;
    }

    /// Sums up the run's changes if it has removed or overwritten anything, or has failed after changing anything.
    pub fn describe_changes(&self, has_failed: bool, project: &Path) -> Option<String> {
        let changes = &self.entries().changes;
        (changes.is_destructive() || (has_failed && !changes.created.is_empty())).then(|| changes.words(project))
    }

    pub fn contacted(&self, host: String) {
        self.add(|effects| &mut effects.hosts, host);
    }

    /// Notes that a secret has been sent to a host, or has signed something.
    pub(crate) fn used_credential(&self, name: &str, host: &str) {
        let used = CredentialEffect { name: shortened(name.to_owned()), host: shortened(host.to_owned()) };
        let Entries { effects, overflowed, .. } = &mut *self.entries();
        match effects.credentials.contains(&used) {
            true => {}
            false if effects.credentials.len() == MAX_ENTRIES => *overflowed = true,
            false => effects.credentials.push(used),
        }
    }

    pub fn denied(&self, denial: &Denial) {
        if let Remedy::Grant(List::Write, path) = &denial.remedy {
            add_once(&mut self.entries().write_grants, path.clone(), MAX_ENTRIES);
        }
        self.add(|effects| &mut effects.denied, denial.words(self.front));
    }

    /// Words a denial that is to be shown at once, outside the result.
    pub fn words(&self, denial: &Denial) -> String {
        denial.words(self.front)
    }

    pub fn note(&self, note: Note) {
        // A command's complaint does not say what it tried, so a refused write can pass for a refused read too.
        if matches!(&note.remedy, Some(Remedy::Grant(List::Read, path)) if self.entries().write_grants.contains(path)) {
            return;
        }
        let entries = &mut *self.entries();
        // The worker guesses from a complaint, and we know better if a secret was used or refused.
        if note.topic != Topic::Login || (!entries.has_login_note && entries.effects.credentials.is_empty()) {
            add_once(&mut entries.notes, note.words(self.front), MAX_NOTES);
        }
    }

    /// Adds a note that the worker cannot crowd out with its own.
    pub fn warn(&self, note: Note) {
        self.entries().has_login_note |= note.topic == Topic::Login;
        add_once(&mut self.entries().notes, note.words(self.front), 3 * MAX_NOTES);
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        self.entries().notes.clone()
    }

    /// Notes that the run has started the job with this id.
    pub fn started_job(&self, id: String) {
        add_once(&mut self.entries().jobs, id, MAX_ENTRIES);
    }

    pub fn take_jobs(&self) -> Vec<String> {
        std::mem::take(&mut self.entries().jobs)
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.entries().notes)
    }

    pub fn attach(&self, bytes: &[u8]) {
        let admitted = self.entries().image_tally.admit(bytes);
        match admitted {
            Ok(mime_type) => self.entries().images.push(Image { data: BASE64_STANDARD.encode(bytes), mime_type }),
            Err(why) => self.note(Note::run(format!("an image was left out: {why}."))),
        }
    }

    pub fn take_images(&self) -> Vec<Image> {
        std::mem::take(&mut self.entries().images)
    }

    pub fn command_started(&self, pid: i32, label: String) {
        let Entries { effects, running, overflowed, .. } = &mut *self.entries();
        if effects.commands.len() == MAX_ENTRIES {
            *overflowed = true;
            return;
        }
        running.insert(pid, effects.commands.len());
        effects.commands.push(CommandEffect { command: shortened(label), exit_code: None, signal: None });
    }

    pub fn command_exited(&self, pid: i32, status: ExitStatus) {
        let Entries { effects, running, .. } = &mut *self.entries();
        let Some(command) = running.remove(&pid).and_then(|index| effects.commands.get_mut(index)) else { return };
        match status {
            ExitStatus::Code(code) => command.exit_code = Some(code),
            ExitStatus::Signal(signal) => command.signal = Some(signal),
        }
    }

    pub(crate) fn label_of(&self, pid: i32) -> Option<String> {
        let Entries { effects, running, .. } = &*self.entries();
        Some(effects.commands.get(*running.get(&pid)?)?.command.clone())
    }

    pub(crate) fn has_running_command(&self) -> bool {
        !self.entries().running.is_empty()
    }

    pub fn with_effects<T>(&self, look: impl FnOnce(&Effects) -> T) -> T {
        look(&self.entries().effects)
    }

    pub fn close(&self) -> (Effects, Vec<String>) {
        let Entries { mut effects, notes, overflowed, .. } = std::mem::take(&mut *self.entries());
        effects.truncated = overflowed;
        (effects, notes)
    }
}
