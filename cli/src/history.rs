//! `pi-run-code history`, `diff` and `undo`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;
use run_code_config::{Flags, Machine, Project, history_settings};
use run_code_history::{History, Listed, RunId, UndoError, UndoRequest};
use run_code_policy::quote;

use crate::Fatal;
use crate::arguments::Place;

const MAX_LABEL_CHARACTERS: usize = 60;
const MAX_LISTED_PATHS: usize = 20;

#[derive(Args)]
pub struct HistoryArguments {
    #[command(flatten)]
    place: Place,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct DiffArguments {
    /// A run of the history [default: the one that undo would take back]
    id: Option<RunId>,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct UndoArguments {
    /// A run of the history [default: the newest that has not been undone]
    id: Option<RunId>,
    /// Go ahead even where a file has changed since the run. What is there now is saved first
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    place: Place,
    /// Take back only what is at or beneath these paths
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl From<UndoError> for Fatal {
    fn from(error: UndoError) -> Self {
        Self::System(io::Error::other(match error {
            UndoError::Conflict { .. } => {
                format!("{error}. Pass --force to go ahead, which saves them first, or -- PATH to undo only a part")
            }
            _ => error.to_string(),
        }))
    }
}

fn open(place: Place) -> Result<(History, Project), Fatal> {
    let flags = Flags::from(place);
    let project = Project::find(&flags, &Machine::of_this_process())?;
    Ok((History::open(&history_settings(&project, &flags)).map_err(UndoError::from)?, project))
}

/// Prints a command's output. A reader that has all it wants, as `head` does, is no failure.
pub fn print(text: &str) -> Result<u8, Fatal> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}

fn relative(path: &str, project: &Project) -> String {
    quote::path(Path::new(path).strip_prefix(project.path()).ok().filter(|rest| *rest != "").unwrap_or(Path::new(path)))
}

pub fn history(HistoryArguments { place, json }: HistoryArguments) -> Result<u8, Fatal> {
    let (history, project) = open(place)?;
    let runs = history.list().map_err(UndoError::from)?;
    print(&match json {
        true => serde_json::to_string(&runs).map_err(io::Error::from)? + "\n",
        false if runs.is_empty() => "No run has changed a file in this project.\n".into(),
        false => runs.iter().map(|run| describe(run, &project)).collect(),
    })
}

fn describe(
    Listed { id, time, label, created, changed, removed, paths, undone, .. }: &Listed,
    project: &Project,
) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_secs().cast_signed());
    let age = match (now - time).max(0) {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds @ ..86_400 => format!("{} h", seconds / 3600),
        seconds => format!("{} d", seconds / 86_400),
    };
    let label =
        String::from_iter(Vec::from_iter(label.split_whitespace()).join(" ").chars().take(MAX_LABEL_CHARACTERS));
    let counts =
        [("removed", removed), ("changed", changed), ("created", created)].into_iter().filter(|(_, count)| **count > 0);
    let counts = Vec::from_iter(counts.map(|(verb, count)| format!("{verb} {count}"))).join(", ");
    let more = (removed + changed + created > paths.len()).then(|| "…".to_owned());
    let paths = Vec::from_iter(paths.iter().map(|path| relative(path, project)).chain(more)).join(", ");
    let files = if counts.is_empty() { "changed nothing".into() } else { format!("{counts}: {paths}") };
    format!(
        "{id}  {age:>6} ago  {}{}\n            {files}\n",
        quote::plain(&label),
        if *undone { "  (undone)" } else { "" }
    )
}

pub fn diff(DiffArguments { id, place }: DiffArguments) -> Result<u8, Fatal> {
    let patch = String::from_iter(open(place)?.0.diff(id, usize::MAX)?.files.into_iter().map(|file| file.patch));
    // A file or a pipe gets the very bytes, so that the patch applies.
    print(&if io::stdout().is_terminal() { quote::lines(&patch.replace("\r\n", "\n")) } else { patch })
}

pub fn undo(UndoArguments { id, force, place, paths }: UndoArguments) -> Result<u8, Fatal> {
    let (history, project) = open(place)?;
    let mut request = UndoRequest::default();
    (request.id, request.force, request.paths) = (id, force, paths);
    request.resolve_paths(project.cwd());
    let undone = history.undo(&request, None)?;
    let mut text = String::new();
    for (verb, paths) in [("restored", &undone.restored), ("removed", &undone.removed), ("not saved", &undone.lost)] {
        text.extend(
            paths.iter().take(MAX_LISTED_PATHS).map(|path| format!("{verb:<9} {}\n", relative(path, &project))),
        );
        text.extend(
            paths.get(MAX_LISTED_PATHS).map(|_| format!("{verb:<9} {} more\n", paths.len() - MAX_LISTED_PATHS)),
        );
    }
    print(&match undone.restored.len() + undone.removed.len() {
        0 => format!("{text}Nothing of run {} was left to take back.\n", undone.undoes),
        _ => format!("{text}Took back run {}. To bring it back: pi-run-code undo {}\n", undone.undoes, undone.id),
    })
}
