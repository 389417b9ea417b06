//! Finds what the config files say of environments, even if they are invalid or untrusted.
//!
//! A front needs this when there is no policy to be had, so that its tools do not act on the wrong machine.

use serde::Serialize;

use crate::file::{FILE_NAME, contents};
use crate::survey::Survey;
use crate::{Project, is_inside_sprite};

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mentions {
    /// A file seems to move commands and files off this machine.
    pub may_select: bool,
    /// A file has some setting for environments, or this machine is a Sprite.
    pub may_use: bool,
}

impl Mentions {
    pub fn find(project: &Project) -> Self {
        let (global, own) = (project.agent_dir(), project.path().join(".pi"));
        let texts = |paths: &[std::path::PathBuf]| {
            let read = paths.iter().filter_map(|path| contents(path, &mut Survey::new()).ok().flatten());
            Vec::from_iter(read.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.replace('\0', "")))
        };
        let configs = texts(&[global.join(FILE_NAME), own.join(FILE_NAME)]);
        let sprites = texts(&[global.join("sprites.json"), own.join("sprites.json"), own.join("sprites.local.json")]);
        let may_select = configs.iter().chain(&sprites).any(|text| seems_to_select(text));
        let has_backend = configs.iter().any(|text| text.contains("backend"));
        Self { may_select, may_use: may_select || has_backend || !sprites.is_empty() || is_inside_sprite() }
    }
}

/// Looks for the keys between quotes, since the text need not be JSON.
fn seems_to_select(text: &str) -> bool {
    Vec::from_iter(text.split('"').chain([""])).windows(3).any(|pieces| match pieces {
        ["sprite" | "image" | "dockerfile" | "container", after, _] => after.trim_start().starts_with(':'),
        ["backend" | "kind", between, "docker" | "sprite"] => between.trim() == ":",
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_selection_is_found_in_broken_text_and_a_mere_word_is_none() {
        for (text, selects) in [
            (r#"{ "profile: "x", "backend" : "docker" "#, true),
            (r#"{ "backend": { "image":"#, true),
            (r#"{ "backend": { "kind": "local", "network": "none" } }"#, false),
            (r#"{ "allow": { "read": ["docker", "image"] } }"#, false),
        ] {
            assert_eq!(super::seems_to_select(text), selects, "{text}");
        }
    }
}
