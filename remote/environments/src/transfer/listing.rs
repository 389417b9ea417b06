//! Finds the files of a working tree as git sees them, in nested repositories and submodules too.

use std::path::{Path, PathBuf};

use super::manifest::{Entry, Manifest, Names, fields, listed, parents, relative};
use super::side::Side;
use crate::{Error, Result};

const DOING: &str = "list the files";
/// An environment could make up nested repositories without end.
const MAX_REPOSITORIES: usize = 2000;

#[derive(Default)]
pub struct Listing {
    pub names: Names,
    /// Git has been told not to look at these, so it may call them unchanged when they are not.
    pub unwatched: Names,
    pub manifest: Manifest,
}

/// Says whether a name is in a git directory. Git itself never lists or checks out such a name.
pub fn is_in_git_directory(name: &Path) -> bool {
    name.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

impl Listing {
    /// Lists and describes a side, less what `is_left_out`. The ignore files of `here` apply to what
    /// an environment does not track, since it lacks those that are outside the project.
    pub async fn read(side: &Side<'_>, here: &Side<'_>, is_left_out: &dyn Fn(&Path) -> bool) -> Result<Self> {
        let (mut listing, mut ahead) = (Self::default(), vec![PathBuf::new()]);
        for _ in 0..MAX_REPOSITORIES {
            let Some(top) = ahead.pop() else { return Ok(listing) };
            // A project may be a part of a larger repository.
            let call = if side.is_here() && top == Path::new("") { "list_files looks-up" } else { "list_files" };
            let answer = side.at(&top).ask_unconfined(DOING, call, b"").await?;
            let (mut fields, mut names, mut untracked) = (fields(&answer), Names::new(), Names::new());
            let has_git = fields.next() == Some(b"git");
            if side.is_here() && !has_git {
                return Err(Error::Failed("git is needed on this machine, to tell which files are ignored".into()));
            }
            for field in fields {
                let (tag, name) = field.split_at_checked(if has_git { 2 } else { 0 }).unwrap_or_default();
                let name = top.join(relative(name).ok_or_else(|| side.failure(DOING, "a name leads out of the tree"))?);
                let is_unwatched = tag.first().is_some_and(|tag| *tag == b'S' || tag.is_ascii_lowercase());
                listing.unwatched.extend(is_unwatched.then(|| name.clone()));
                let list = if side.is_here() || (has_git && tag != b"? ") { &mut names } else { &mut untracked };
                list.extend((!is_in_git_directory(&name) && !is_left_out(&name)).then_some(name));
            }
            if !untracked.is_empty() {
                names.extend(without_ignored(here, untracked).await?);
            }
            let (manifest, _) = Manifest::read(side, &names).await?;
            // Git lists a directory only if it is another repository's, or has taken a tracked file's place.
            let is_directory = |name: &&PathBuf| manifest.0.get(*name) == Some(&Entry::Directory);
            let has_listed_entries =
                |name: &&PathBuf| names.range((*name).clone()..).nth(1).is_some_and(|next| next.starts_with(name));
            let is_repository = |name: &&PathBuf| !side.is_here() || side.directory.join(name).join(".git").exists();
            ahead.extend(
                names
                    .iter()
                    .filter(is_directory)
                    .filter(|name| !has_listed_entries(name))
                    .filter(is_repository)
                    .cloned(),
            );
            listing.manifest.0.extend(manifest.0);
            listing.names.extend(names);
        }
        Err(side.failure(DOING, &format!("it has over {MAX_REPOSITORIES} nested repositories")))
    }

    /// Describes further names.
    pub async fn look_at(&mut self, side: &Side<'_>, names: &Names) -> Result<()> {
        self.manifest.0.extend(Manifest::read(side, names.difference(&self.names)).await?.0.0);
        Ok(())
    }
}

async fn without_ignored(here: &Side<'_>, mut names: Names) -> Result<Names> {
    // Git refuses to judge a name beneath a link, so the link stands for it.
    let judged = |name: &Path| {
        parents(name).filter(|parent| here.directory.join(parent).is_symlink()).last().unwrap_or(name).to_owned()
    };
    let asked = listed(&Names::from_iter(names.iter().map(|name| judged(name))));
    let ignored = here.ask_unconfined("apply the ignore files", "list_ignored", &asked).await?;
    let ignored = Names::from_iter(fields(&ignored).filter_map(relative));
    names.retain(|name| !ignored.contains(&judged(name)));
    Ok(names)
}
