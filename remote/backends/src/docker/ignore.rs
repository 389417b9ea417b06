//! Reads a `.dockerignore` as Docker's own client does.

use std::io;
use std::path::Path;

use regex::Regex;
use run_code_policy::normalize;

/// The patterns, each with whether it leaves out or takes back.
pub struct Ignored(Vec<(Regex, bool)>);

/// Translates a pattern into a regular expression.
fn expression(pattern: &str) -> String {
    // For Docker, two stars before plain text also stand for the start of a name.
    if let Some(ending) = pattern.strip_prefix("**").filter(|rest| !rest.contains(['/', '*', '?', '[', '\\'])) {
        return format!("(?s){}$", regex::escape(ending));
    }
    let (mut rest, mut written, mut is_in_class) = (pattern.chars().peekable(), String::new(), false);
    while let Some(character) = rest.next() {
        is_in_class &= character != ']';
        match character {
            '\\' => written += &regex::escape(&rest.next().unwrap_or('\\').to_string()),
            '^' | '-' if is_in_class => written.push(character),
            ']' => written.push(character),
            '[' if !std::mem::replace(&mut is_in_class, true) => written.push(character),
            _ if is_in_class => written += &regex::escape(&character.to_string()),
            '*' if rest.next_if_eq(&'*').is_some() => {
                rest.next_if_eq(&'/');
                written += if rest.peek().is_some() { "(.*/)?" } else { ".*" };
            }
            '*' => written += "[^/]*",
            '?' => written += "[^/]",
            _ => written += &regex::escape(&character.to_string()),
        }
    }
    format!("(?s)^{written}$")
}

impl Ignored {
    /// A file that is named after the Dockerfile takes the place of the directory's.
    pub fn beside(dockerfile: &Path) -> io::Result<Self> {
        let own = dockerfile.with_added_extension("dockerignore");
        let file = if own.exists() { own } else { dockerfile.with_file_name(".dockerignore") };
        let bytes = match std::fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|line| io::Error::other(format!("{line:?} in {} is not a valid pattern", file.display())))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let parsed = |line: &str| {
            let rooted = Path::new("/").join(line.strip_prefix('!').unwrap_or(line).trim());
            let pattern = Regex::new(&expression(&normalize(&rooted).to_string_lossy()[1..]));
            Ok((pattern.map_err(|_| line.to_owned())?, !line.starts_with('!')))
        };
        let lines = text.lines().filter(|line| !line.starts_with('#')).map(str::trim).filter(|line| !line.is_empty());
        lines.map(parsed).collect::<Result<_, _>>().map(Self)
    }

    pub fn covers(&self, name: &Path) -> bool {
        let paths = || name.ancestors().map(Path::to_string_lossy).filter(|path| !path.is_empty());
        let matches = |pattern: &Regex| paths().any(|path| pattern.is_match(&path));
        self.0.iter().rfind(|(pattern, _)| matches(pattern)).is_some_and(|(_, leaves_out)| *leaves_out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_to_docker() {
        for (patterns, left_out, sent) in [
            ("[^f]*", &["key", "sub/file"][..], &["file"][..]),
            ("[a-c]?", &["b1"], &["d1", "b12"]),
            ("**.log", &["a.log", "sub/b.log", "a.log/c"], &["a.logs"]),
            ("**/*.key", &["a.key", "sub/deep/a.key"], &["akey"]),
            ("*.key", &["a.key"], &["sub/a.key"]),
            ("sub/**", &["sub/a/b"], &["subs/a"]),
            ("a/**/z", &["a/z", "a/b/c/z"], &["a/bz"]),
            ("/./sub/../secret/\r\n# a", &["secret/a"], &["sub/a", "# a"]),
            ("*\n! keep", &["a", ".env"], &["keep", "keep/a"]),
            ("a+(b)$\n\\*", &["a+(b)$", "*"], &["aab", "c"]),
        ] {
            let ignored = Ignored::parse(patterns).unwrap();
            assert!(left_out.iter().all(|name| ignored.covers(name.as_ref())), "{patterns}");
            assert!(!sent.iter().any(|name| ignored.covers(name.as_ref())), "{patterns}");
        }
        assert_eq!(Ignored::parse("ok\n[a").err().as_deref(), Some("[a"));
    }

    #[test]
    fn any_name_is_covered_by_itself_once_it_is_escaped() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let name = String::from_iter(
                (0..random.usize(1..8)).map(|_| random.choice(['[', ']', '*', '?', '^', '-', '&', 'é']).unwrap()),
            );
            let escaped = String::from_iter(name.chars().flat_map(|character| ['\\', character]));
            let ignored = Ignored::parse(&escaped).unwrap();
            assert!(ignored.covers(name.as_ref()) && !ignored.covers(format!("{name}x").as_ref()), "{name}");
        }
    }
}
