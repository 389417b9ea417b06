//! The places that decide what later runs may do. No call is granted them, whatever the user answers.

use std::path::{Path, PathBuf};

use run_code_policy::{Kind, List, Policy, Reason, Right, holds};

use super::Grant;
use crate::survey::Survey;
use crate::{Machine, Project};

/// Real paths, each with the most that a grant may allow there.
pub struct OwnPlaces(Vec<(PathBuf, Right)>);

impl OwnPlaces {
    pub fn find(project: &Project, machine: &Machine, survey: &mut Survey) -> Self {
        let mut places = Vec::new();
        // The host's /proc leads to our memory and our open files.
        let hidden = project.state.roots.iter().map(PathBuf::as_path).chain([project.agent_dir(), Path::new("/proc")]);
        places.extend(hidden.map(|path| (survey.resolve(path).real, Right::Hidden)));
        places.extend(machine.own_files.iter().map(|file| (survey.resolve(file).real, Right::Read)));
        // An enclosing project's restrictions apply to this one too.
        let mut configs = Vec::from_iter(project.enclosing().map(|directory| directory.join(".pi")));
        configs.retain(|config| survey.kind(config).is_some());
        for config in configs.into_iter().chain([project.path().join(".pi")]) {
            let real = survey.resolve(&config).real;
            // Any of its entries may be a link to a place that looks harmless.
            for (name, _) in survey.list(&real).iter() {
                if survey.kind(&real.join(name)) == Some(Kind::Link) {
                    places.push((survey.resolve(&real.join(name)).real, Right::Read));
                }
            }
            places.push((real, Right::Read));
        }
        for name in [crate::file::FILE_NAME, crate::packages::DIRECTORY, "sprites.json"] {
            places.push((survey.resolve(&project.agent_dir().join(name)).real, Right::Read));
        }
        Self(places)
    }

    /// Adds what only the plan knows to be ours, such as the Dockerfile.
    pub fn with_those_of(mut self, policy: &Policy) -> Self {
        let own = policy.ceilings.iter().filter(|ceiling| ceiling.reason == Reason::OwnFiles);
        self.0.extend(own.map(|ceiling| (ceiling.path.clone(), ceiling.right)));
        self
    }

    /// Finds the place that a grant lies in. Inodes are compared too, since a second mount or a hard link has another path.
    pub fn over(&self, grant: &Grant, survey: &mut Survey) -> Option<PathBuf> {
        let asked = if grant.list == List::Write { Right::Write } else { Right::Read };
        let way = Vec::from_iter(grant.path().ancestors().filter_map(|each| Some(survey.identity(each)?.found)));
        let mut closed = self.0.iter().filter(|(_, most)| *most < asked).map(|(place, _)| place.as_path());
        let is_over = |place: &&Path| {
            holds(place, grant.path()) || survey.identity(place).is_some_and(|own| way.contains(&own.found))
        };
        let is_config = |each: &&Path| each.file_name().is_some_and(|name| name == ".pi");
        let any_config = || grant.path().ancestors().find(is_config).filter(|_| asked == Right::Write);
        closed.find(is_over).or_else(any_config).map(Path::to_owned)
    }

    /// Finds a place that the second policy opens further than the first does, as a grant of a directory above it might.
    pub fn opened(&self, before: &Policy, after: &Policy) -> Option<&Path> {
        let is_opened = |(place, most): &&(PathBuf, Right)| after.right_at(place) > before.right_at(place).max(*most);
        self.0.iter().find(is_opened).map(|(place, _)| place.as_path())
    }
}
