//! Which of the host's environment variables a run gets.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Entry, List, Note, Profile, Remedy, quote};

const SPRITES_TOKENS: [&str; 2] = ["SPRITES_TOKEN", "SPRITE_TOKEN"];
const SECRET_ENDINGS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS", "AUTH"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VariablePolicy {
    /// Names, or prefixes followed by `*`.
    pub allowed: Vec<String>,
    pub denied: Vec<Entry>,
    /// Further names under which the Sprites token is kept.
    pub tokens: Vec<String>,
}

impl VariablePolicy {
    fn holds_token(&self, name: &str) -> bool {
        SPRITES_TOKENS.contains(&name) || self.tokens.iter().any(|token| token == name)
    }

    fn denial_of(&self, name: &str) -> Option<&Entry> {
        self.denied.iter().find(|entry| covers(&entry.text, name))
    }

    pub fn passes(&self, profile: Profile, name: &str, value: &str) -> bool {
        let is_granted = self.allowed.iter().any(|entry| covers(entry, name));
        let by_profile = || match profile {
            Profile::None => false,
            Profile::ReadOnly | Profile::Workspace => !is_secret_name(name) && !has_url_password(value),
            Profile::Host => true,
        };
        !self.holds_token(name) && self.denial_of(name).is_none() && (is_granted || by_profile())
    }

    /// Gives the variables that pass, and the names of the others.
    pub fn filter(&self, profile: Profile, host: &[(String, String)]) -> (Vec<(String, String)>, Vec<String>) {
        let (mut passed, mut withheld) = (Vec::new(), Vec::new());
        for (name, value) in host {
            if self.passes(profile, name, value) {
                passed.push((name.clone(), value.clone()));
                continue;
            }
            withheld.push(name.clone());
            // Git refuses to start if one of its numbered settings is missing.
            if profile != Profile::None
                && (is_numbered(name, "GIT_CONFIG_KEY_") || is_numbered(name, "GIT_CONFIG_VALUE_"))
            {
                passed.push((name.clone(), "pi-run-code.withheld".into()));
            }
        }
        (passed, withheld)
    }

    /// Says why a variable is withheld.
    pub fn note(&self, name: &str) -> Note {
        let shown = quote::plain(name);
        if self.holds_token(name) {
            Note::run(format!("The variable {shown} holds the Sprites token, which no run is given."))
        } else if let Some(entry) = self.denial_of(name) {
            Note::run(format!("The variable {shown} is withheld, because deny.env covers it."))
                .with(Remedy::RemoveDeny(List::Env, entry.clone()))
        } else {
            Note::run(format!("The variable {shown} is withheld from this run."))
                .with(Remedy::Grant(List::Env, name.to_owned()))
        }
    }
}

fn covers(entry: &str, name: &str) -> bool {
    entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start))
}

fn is_numbered(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|number| number.parse::<u32>().is_ok())
}

pub fn is_secret_name(name: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    let mut words = upper.split(|character: char| !character.is_ascii_alphabetic());
    !is_numbered(name, "GIT_CONFIG_KEY_") && words.any(|word| SECRET_ENDINGS.iter().any(|end| word.ends_with(end)))
}

/// Finds the `user:password@` or `token@` of each URL in a text.
fn user_parts(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(index, separator)| {
        let start = index + separator.len();
        let rest = text[start..].split(char::is_whitespace).next()?;
        let authority = rest.split('/').next()?;
        // People leave the slashes in a password unescaped. What follows the colon is then no port.
        let is_cut_short = authority.split_once(':').is_some_and(|(user, after)| {
            !user.starts_with('[')
                && !after.contains('@')
                && !after.split(['?', '#', ',', ';']).next().unwrap_or(after).bytes().all(|byte| byte.is_ascii_digit())
        });
        Some(start..start + if is_cut_short { rest.find('@') } else { authority.rfind('@') }? + 1)
    })
}

fn has_url_password(text: &str) -> bool {
    let has_password = |part: Range<usize>| text[part].split_once(':').is_some_and(|(_, rest)| rest != "@");
    let in_query = || ["?password=", "&password=", ";password="].iter().any(|key| text.to_lowercase().contains(key));
    text.contains("://") && (user_parts(text).any(has_password) || in_query())
}

pub fn without_url_users(text: &str) -> String {
    let mut kept = String::new();
    let mut from = 0;
    for part in user_parts(text) {
        kept.push_str(&text[from..part.start.max(from)]);
        from = part.end.max(from);
    }
    kept + &text[from..]
}

pub fn check_entry(entry: &str) -> Result<(), String> {
    let is_foreign = |character: char| "=*,$\0".contains(character) || character.is_whitespace();
    if entry.is_empty() || entry.strip_suffix('*').unwrap_or(entry).contains(is_foreign) {
        return Err("give one variable's name, or the start of one followed by *".into());
    }
    Ok(())
}
