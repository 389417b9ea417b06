//! The methods `history`, `diff` and `undo`.

use std::path::PathBuf;

use run_code_supervisor::{FileDiff, RunId, Runtime, UndoError, UndoRequest};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::params;
use super::rpc::{self, Fault};

/// A line may have 16 MB, and nobody reads more files than this at once.
const DEFAULT_MAX_FILES: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "{id?, maxFiles?, maxBytes?}")]
struct DiffParams {
    id: Option<RunId>,
    max_files: Option<usize>,
    max_bytes: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "{id?, force?, paths?}")]
struct UndoParams {
    id: Option<RunId>,
    force: bool,
    paths: Vec<PathBuf>,
}

/// Shares the room from the smallest patch up, so that a lockfile does not crowd out the rest.
fn fit(files: &mut [FileDiff], mut room: usize) {
    let mut patches = Vec::from_iter(files.iter_mut().map(|file| &mut file.patch));
    patches.sort_by_key(|patch| std::cmp::Reverse(patch.len()));
    while let Some(patch) = patches.pop() {
        let share = room / (patches.len() + 1);
        room -= share.min(patch.len());
        if patch.len() > share {
            let kept = patch[..patch.floor_char_boundary(share)].rfind('\n').map_or(0, |end| end + 1);
            let count = patch[kept..].lines().count();
            patch.replace_range(
                kept..,
                &format!("# {count} more line{} not shown\n", if count == 1 { "" } else { "s" }),
            );
        }
    }
}

pub async fn answer(runtime: &Runtime, method: &str, given: &RawValue) -> Result<Value, Fault> {
    let answered = match method {
        "diff" => {
            let DiffParams { id, max_files, max_bytes } = params::<Option<_>>(given)?.unwrap_or_default();
            runtime.diff(id, max_files.unwrap_or(DEFAULT_MAX_FILES)).await.map(|mut diff| {
                fit(&mut diff.files, max_bytes.unwrap_or(usize::MAX));
                json!(diff)
            })
        }
        "undo" => {
            let UndoParams { id, force, paths } = params::<Option<_>>(given)?.unwrap_or_default();
            let mut request = UndoRequest::default();
            (request.id, request.force, request.paths) = (id, force, paths);
            runtime.undo(request).await.map(|undone| json!(undone))
        }
        _ => runtime.history().await.map(|runs| json!(runs)),
    };
    answered.map_err(|error| {
        Fault::new(
            if matches!(error, UndoError::Conflict { .. }) { rpc::CONFLICT } else { rpc::HISTORY_FAILED },
            error.to_string(),
        )
    })
}
