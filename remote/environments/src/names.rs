//! The names of environments, and of what is in them.

use run_code_config::slug;

use crate::{Error, Result};

/// A Sprite's URL adds to its name, and must fit in 63.
const MAX_NAME: usize = 48;
const HASH_DIGITS: usize = 8;

/// Makes a name for a new environment. Unlike `slug`, it never cuts off what tells two names apart.
pub fn fitted(text: &str) -> Result<String> {
    match fit(text, MAX_NAME) {
        name if name.is_empty() => Err(Error::Usage(format!("{text:?} cannot be a name: it has no letter or digit"))),
        name => Ok(name),
    }
}

/// A name has only ASCII, so a hash stands for the rest of a branch's.
pub fn of_branch(prefix: &str, project: &str, branch: &str) -> Result<String> {
    let hash = blake3::hash(branch.as_bytes()).to_hex();
    fitted(&format!("{prefix}-{project}-{branch}-{}", &hash[..if branch.is_ascii() { 0 } else { HASH_DIGITS }]))
}

/// What the names of a pool begin with. A number of two digits fits after it.
pub fn pool(prefix: &str, project: &str) -> String {
    fit(&format!("{prefix}-{project}"), MAX_NAME - 3) + "-"
}

fn fit(text: &str, limit: usize) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let whole = Vec::from_iter(words).join("-").to_lowercase();
    if whole.len() <= limit {
        return whole;
    }
    let hash = blake3::hash(whole.as_bytes()).to_hex();
    format!("{}-{}", slug(&whole[..limit - HASH_DIGITS - 1]), &hash[..HASH_DIGITS])
}

/// Checks the name of a service, a checkpoint, or an environment made by other means. Such a
/// name is safe in a path, in a URL and as an argument.
pub fn check(what: &str, name: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    if name.len() <= 100 && name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.bytes().all(is_plain)
    {
        return Ok(());
    }
    let name = &name[..name.floor_char_boundary(120)];
    Err(Error::Usage(format!(
        "{name:?} is not {what}: that is up to 100 letters, digits and _.-, led by a letter or digit"
    )))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn names_that_differ_only_past_the_limit_stay_apart() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut seen = HashMap::new();
        for _ in 0..2000 {
            let project = "long-".repeat(random.usize(..14)) + &random.u16(..500).to_string();
            let workers = [1, 16].map(|number| format!("{}{number}", pool("pi-worker", &project)));
            for name in workers.into_iter().chain(fitted(&format!("pi-ci-{project}-Feature/X")).ok()) {
                assert_eq!(slug(&name), name);
                assert_eq!(*seen.entry(name).or_insert(project.clone()), project);
            }
        }
        let name = |branch| of_branch("pi-ci", "My App", branch).unwrap();
        assert_eq!(name("fix/x"), "pi-ci-my-app-fix-x");
        assert_ne!(name("fix/登录"), name("fix/搜索"));
    }
}
