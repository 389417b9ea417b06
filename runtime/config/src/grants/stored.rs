//! The grants that the user has given for good. Each project has a file in our state, where no run can reach it.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use run_code_policy::credentials::LoginRight;
use run_code_policy::{List, variables};
use serde::{Deserialize, Serialize};

use super::Grant;
use crate::survey::Survey;
use crate::{ConfigError, Project, state};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    project: String,
    allow: BTreeMap<List, Vec<String>>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

pub(super) fn read(project: &Project, survey: &mut Survey) -> Result<Vec<Grant>, ConfigError> {
    let file = &project.state.grants;
    let unreadable = |cause: &dyn std::fmt::Display| ConfigError::unreadable(file, cause);
    let Some(bytes) = survey.read(file).map_err(|error| unreadable(&error))? else { return Ok(Vec::new()) };
    let Versioned { version } = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
    if version != VERSION {
        return Err(unreadable(&format!("it has version {version}, and this pi-run-code knows {VERSION}")));
    }
    let record: Record = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
    if record.project != project.path().to_string_lossy() {
        return Err(unreadable(&"it is another project's"));
    }
    let of_list = |(list, entries): (List, Vec<String>)| entries.into_iter().map(move |entry| Grant { list, entry });
    let grants = Vec::from_iter(record.allow.into_iter().flat_map(of_list));
    let is_valid = |grant: &Grant| match grant.list {
        List::Read | List::Write => Path::new(&grant.entry).is_absolute(),
        List::Net => grant.pattern().is_some(),
        List::Env => variables::check_entry(&grant.entry).is_ok(),
        List::Unconfined => grant.entry == "commands",
        List::Login => LoginRight::parse(&grant.entry).is_ok(),
    };
    if grants.iter().all(is_valid) { Ok(grants) } else { Err(unreadable(&"it has an invalid entry")) }
}

pub fn stored_grants(project: &Project) -> Result<Vec<Grant>, ConfigError> {
    read(project, &mut Survey::new())
}

/// Changes the project's stored grants. Another process waits its turn, so that it cannot bring back a revoked one.
pub fn change_stored_grants<T>(project: &Project, change: impl FnOnce(&mut Vec<Grant>) -> T) -> Result<T, ConfigError> {
    let (file, directory) = (&project.state.grants, project.state_dir());
    let locked = File::create(directory.join("grants.lock")).and_then(|turn| turn.lock().map(|()| turn));
    let _turn = locked.map_err(|error| state::failure(directory, &error))?;
    let mut grants = stored_grants(project)?;
    let outcome = change(&mut grants);
    grants.sort();
    grants.dedup();
    let mut allow = BTreeMap::<_, Vec<_>>::new();
    grants.into_iter().for_each(|Grant { list, entry }| allow.entry(list).or_default().push(entry));
    let record = Record { version: VERSION, project: project.path().to_string_lossy().into_owned(), allow };
    let text = serde_json::to_vec_pretty(&record).map_err(|error| state::failure(file, &error.into()))?;
    state::store(file, &text).map(|()| outcome)
}
