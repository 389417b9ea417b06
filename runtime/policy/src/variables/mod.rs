//! Which of the host's environment variables a run gets, and what counts as a secret there and in tools' settings.

mod name;
mod random;
mod secret;
mod signs;
mod url;

use serde::{Deserialize, Serialize};

pub use self::name::is_secret_name;
pub use self::secret::is_secret;
pub use self::signs::{holds_credential, known_prefix};
pub use self::url::without_url_users;
use crate::{Entry, List, Note, Profile, Remedy, quote};

const SPRITES_TOKENS: [&str; 2] = ["SPRITES_TOKEN", "SPRITE_TOKEN"];
const GIT_KEY: &str = "GIT_CONFIG_KEY_";
const GIT_VALUE: &str = "GIT_CONFIG_VALUE_";
/// Git takes this as a key and as a value, and does nothing with it.
const GIT_PLACEHOLDER: &str = "pi-run-code.withheld";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VariablePolicy {
    /// Names, or prefixes followed by `*`.
    pub allowed: Vec<String>,
    pub denied: Vec<Entry>,
    /// Further names under which the Sprites token is kept.
    pub tokens: Vec<String>,
    /// The names of the credentials, and of the variables that hold one's secret.
    pub credentials: Vec<String>,
}

impl VariablePolicy {
    pub fn holds_token(&self, name: &str) -> bool {
        SPRITES_TOKENS.contains(&name) || self.tokens.iter().any(|token| token == name)
    }

    fn holds_credential(&self, name: &str) -> bool {
        self.credentials.iter().any(|credential| credential == name)
    }

    /// Says whether a withheld variable may serve as a login, which it may unless the user has decided otherwise.
    pub fn is_left_to_logins(&self, name: &str) -> bool {
        !self.holds_token(name) && !self.holds_credential(name) && self.denial_of(name).is_none()
    }

    pub fn denial_of(&self, name: &str) -> Option<&Entry> {
        self.denied.iter().find(|entry| covers(&entry.text, name))
    }

    pub fn passes(&self, profile: Profile, name: &str, value: &str) -> bool {
        self.passes_unless(profile, name, || is_secret(name, value))
    }

    fn passes_unless(&self, profile: Profile, name: &str, is_secret: impl Fn() -> bool) -> bool {
        let is_granted = self.allowed.iter().any(|entry| covers(entry, name));
        let by_profile = || match profile {
            Profile::None => false,
            Profile::ReadOnly | Profile::Workspace => !is_secret(),
            Profile::Host => true,
        };
        self.is_left_to_logins(name) && (is_granted || by_profile())
    }

    /// Gives the variables that pass, and the names of the others.
    pub fn filter(&self, profile: Profile, host: &[(String, String)]) -> (Vec<(String, String)>, Vec<String>) {
        let (mut passed, mut withheld) = (Vec::new(), Vec::new());
        for (name, value) in host {
            if self.passes_unless(profile, name, || is_secret(meaning_of(name, host), value)) {
                passed.push((name.clone(), value.clone()));
            } else {
                withheld.push(name.clone());
            }
        }
        if profile != Profile::None {
            // Git refuses to start if one of its numbered settings is missing. The key goes with the value, since the
            // placeholder would be a wrong value for it.
            for number in withheld.iter().filter_map(|name| number_of(name, GIT_KEY).or(number_of(name, GIT_VALUE))) {
                for name in [GIT_KEY, GIT_VALUE].map(|prefix| format!("{prefix}{number}")) {
                    passed.retain(|(other, _)| *other != name);
                    passed.push((name, GIT_PLACEHOLDER.into()));
                }
            }
        }
        (passed, withheld)
    }

    /// Says why a variable is withheld.
    pub fn note(&self, name: &str) -> Note {
        let shown = quote::plain(name);
        if self.holds_token(name) {
            Note::run(format!("The variable {shown} holds the Sprites token, which no run is given."))
        } else if self.holds_credential(name) {
            Note::run(format!("The variable {shown} holds a credential's secret, which no run is given."))
        } else if let Some(entry) = self.denial_of(name) {
            Note::run(format!("The variable {shown} is withheld, because deny.env covers it."))
                .with(Remedy::RemoveDeny(List::Env, entry.clone()))
        } else {
            let is_token = name.ends_with("TOKEN") || name.ends_with("API_KEY");
            let remedy =
                if is_token { Remedy::HideOrGrant(name.into()) } else { Remedy::Grant(List::Env, name.into()) };
            Note::run(format!("The variable {shown} is withheld from this run.")).with(remedy)
        }
    }
}

fn covers(entry: &str, name: &str) -> bool {
    entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start))
}

fn number_of<'n>(name: &'n str, prefix: &str) -> Option<&'n str> {
    name.strip_prefix(prefix).filter(|number| number.parse::<u32>().is_ok())
}

/// Gives the name that says what a variable holds. For the value of one of git's numbered settings, that is its key.
fn meaning_of<'n>(name: &'n str, host: &'n [(String, String)]) -> &'n str {
    // Anywhere but here, `PWD` is a password.
    if name == "PWD" || number_of(name, GIT_KEY).is_some() {
        return "";
    }
    let Some(number) = number_of(name, GIT_VALUE) else { return name };
    let key = host.iter().find(|(other, _)| number_of(other, GIT_KEY) == Some(number));
    key.and_then(|(_, key)| key.rsplit('.').next()).map_or(name, |last| {
        // This one names a public key.
        if last.eq_ignore_ascii_case("signingkey") { "id" } else { last }
    })
}

pub fn check_entry(entry: &str) -> Result<(), String> {
    let is_foreign = |character: char| "=*,$\0".contains(character) || character.is_whitespace();
    if entry.is_empty() || entry.strip_suffix('*').unwrap_or(entry).contains(is_foreign) {
        return Err("give one variable's name, or the start of one followed by *".into());
    }
    Ok(())
}
