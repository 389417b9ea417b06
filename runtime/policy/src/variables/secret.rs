//! The judgement of one name with its value.

use super::name::{Meaning, meaning};
use super::random::{holds_code, holds_random_word, is_path, starts_with_uuid};
use super::signs::holds_credential;

/// Says whether a variable or a setting may hold a secret. Under an empty name, the value alone is judged.
pub fn is_secret(name: &str, value: &str) -> bool {
    let meaning = meaning(name);
    let is_random = || match meaning {
        Meaning::Identifier => false,
        Meaning::Neutral => holds_random_word(value) || starts_with_uuid(value),
        _ => holds_random_word(value) || holds_code(value),
    };
    is_secret_by_name(meaning, value) || holds_credential(value) || is_random()
}

pub fn is_secret_by_name(meaning: Meaning, value: &str) -> bool {
    let is_switch = ["true", "false", "yes", "no", "on", "off"].iter().any(|word| value.eq_ignore_ascii_case(word));
    match meaning {
        Meaning::Secret => !is_switch,
        Meaning::SecretUnlessPath => !is_switch && !is_path(value) && !["0", "1"].contains(&value),
        Meaning::SecretUnlessNumber => !is_switch && value.parse::<u64>().is_err(),
        Meaning::Doubtful => holds_code(value),
        Meaning::Neutral | Meaning::Identifier => false,
    }
}
