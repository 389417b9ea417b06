//! What the text of a specifier tells.

/// Whether it names a file by an absolute or relative path.
pub(crate) fn is_path(specifier: &str) -> bool {
    matches!(specifier.split('/').next(), Some("" | "." | ".."))
}

/// The package that it names, if npm could have one of that name.
pub fn package_name(specifier: &str) -> Option<&str> {
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphanumeric())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    let mut parts = specifier.split('/');
    let first = parts.next()?;
    match first.strip_prefix('@') {
        None => is_word(first).then_some(first),
        Some(scope) => {
            let name = parts.next().filter(|name| is_word(scope) && is_word(name))?;
            specifier.get(..first.len() + 1 + name.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_npm_could_install_is_a_package_name() {
        assert_eq!(package_name("lodash/fp/map"), Some("lodash"));
        assert_eq!(package_name("@scope/sql.js/dist"), Some("@scope/sql.js"));
        for other in ["", "./x", "/x", "#x", "@/lib", "~/lib", "@scope", "@scope/", "-g", "a b", "npm:x"] {
            assert_eq!(package_name(other), None, "{other}");
        }
    }

    #[test]
    fn a_leading_dot_alone_makes_no_path() {
        assert!([".", "..", "./", "../x", "/x"].into_iter().all(is_path));
        assert!(![".bin/x", "...", "x/..", "#x"].into_iter().any(is_path));
    }
}
