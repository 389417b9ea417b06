//! Packs the files that a build needs.

use std::path::{Component, Path, PathBuf};

use super::ignore::Ignored;
use super::withheld::Withheld;

const MAX_CONTEXT_BYTES: usize = 512 << 20;
pub const NAME_IN_CONTEXT: &str = ".pi-run-code.Dockerfile";

/// Gives what the `--mount` flags at the start of a `RUN` take from the Dockerfile's directory.
fn mounted(rest: &str) -> Vec<String> {
    let flags = rest.split_whitespace().take_while(|word| word.starts_with("--"));
    let source = |mount: &str| {
        let mount = mount.replace(['"', '\''], "");
        let fields = || mount.split(',').filter_map(|field| field.split_once('='));
        let field = |name: &str| fields().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        let is_ours = field("from").is_none() && field("type").is_none_or(|kind| kind.eq_ignore_ascii_case("bind"));
        is_ours.then(|| field("source").or(field("src")).unwrap_or(".").to_owned())
    };
    flags.filter_map(|flag| source(flag.strip_prefix("--mount=")?)).collect()
}

/// The entries of its directory that a `COPY`, an `ADD` or a mount may read: for each, all of it before any wildcard.
fn sources(dockerfile: &str) -> Vec<String> {
    let lines = Vec::from_iter(dockerfile.lines().map(str::trim).filter(|line| !line.starts_with('#')));
    let joined = lines.join("\n").replace("\\\n", " ");
    let of_line = |line: &str| {
        let (instruction, mut rest) = line.split_once(char::is_whitespace)?;
        if instruction.eq_ignore_ascii_case("RUN") {
            return Some(mounted(rest));
        }
        ["COPY", "ADD"].contains(&instruction.to_uppercase().as_str()).then_some(())?;
        while let Some(flag) = rest.trim_start().strip_prefix("--") {
            (!flag.starts_with("from=")).then_some(())?;
            rest = flag.split_once(char::is_whitespace)?.1;
        }
        let mut words =
            serde_json::from_str(rest).unwrap_or_else(|_| Vec::from_iter(rest.split_whitespace().map(String::from)));
        words.pop();
        // A here-document is in the Dockerfile itself.
        words.retain(|word| !word.starts_with("<<"));
        Some(words)
    };
    let fixed_part = |source: String| {
        let parts = Path::new(&source).components().filter_map(|part| match part {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
        Vec::from_iter(parts.take_while(|name| !name.contains(['*', '?', '[', '$']))).join("/")
    };
    let mut sources = Vec::from_iter(joined.lines().filter_map(of_line).flatten().map(fixed_part));
    sources.sort();
    sources.dedup_by(|later, earlier| Path::new(later).starts_with(earlier));
    sources
}

fn directory_of(file: &Path) -> std::io::Result<PathBuf> {
    file.parent().unwrap_or(Path::new("/")).canonicalize()
}

/// Lists the places on the host that the Dockerfile names.
pub fn named_places(file: &Path, dockerfile: &[u8]) -> std::io::Result<Vec<PathBuf>> {
    let directory = directory_of(file)?;
    Ok(sources(&String::from_utf8_lossy(dockerfile)).iter().map(|name| directory.join(name)).collect())
}

/// Only what the Dockerfile names is sent: its directory may hold a whole project, or secrets.
pub fn context(file: &Path, dockerfile: &[u8], withheld: &Withheld) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    archive.follow_symlinks(false);
    let mut header = tar::Header::new_gnu();
    header.set_size(dockerfile.len() as u64);
    header.set_mode(0o644);
    archive.append_data(&mut header, NAME_IN_CONTEXT, dockerfile)?;
    let directory = directory_of(file)?;
    let ignored = Ignored::beside(file)?;
    let mut ahead = Vec::from_iter(sources(&String::from_utf8_lossy(dockerfile)).into_iter().map(PathBuf::from));
    while let Some(name) = ahead.pop() {
        let path = directory.join(&name);
        let Some(sent) = withheld.to_send(&path) else { continue };
        // What is missing, or lies behind a link, is for the engine to report.
        let is_behind_link =
            name.parent().is_some_and(|above| directory.join(above).canonicalize().ok() != Some(directory.join(above)));
        let Some(found) = path.symlink_metadata().ok().filter(|_| !is_behind_link) else { continue };
        if found.is_dir() {
            ahead.extend(std::fs::read_dir(&path)?.flatten().map(|entry| name.join(entry.file_name())));
        }
        let is_packable = found.is_dir() || found.is_file() || found.is_symlink();
        if !is_packable || name.as_os_str().is_empty() || ignored.covers(&name) {
            continue;
        }
        if archive.get_ref().len() as u64 + found.len() > MAX_CONTEXT_BYTES as u64 {
            return Err(std::io::Error::other("it copies over 512 MB; name less, or list the rest in .dockerignore"));
        }
        match sent == path {
            true => archive.append_path_with_name(&path, &name)?,
            false => {
                // The copy is private to the user, and a build's other users may need to read the file.
                let (mut header, copy) = (tar::Header::new_gnu(), std::fs::read(sent)?);
                header.set_metadata(&found);
                header.set_size(copy.len() as u64);
                archive.append_data(&mut header, &name, &copy[..])?;
            }
        }
    }
    archive.into_inner()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_copied_is_sent() {
        for (dockerfile, expected) in [
            ("FROM a\n# COPY secret /\nRUN echo COPY a b", &[][..]),
            ("copy --chown=1 a \\\r\n ./b/c /x/\r\nADD [\"d e\", \"/f\"]", &["a", "b/c", "d e"]),
            ("COPY --from=build /out /\nCOPY src/*.c src/a /x/\nCOPY ../up /", &["src", "up"]),
            ("COPY a /\nCOPY . /app", &[""]),
            ("RUN --mount=type=bind,source=a,target=/a \\\n --mount=src=b,dst=/b cat --mount=src=c", &["a", "b"]),
            ("RUN --mount=type=cache,target=/c --mount=from=build,target=/b ls\nCOPY <<$END /x", &[]),
            ("RUN --network=none --mount=target=/all ls", &[""]),
        ] {
            assert_eq!(super::sources(dockerfile), expected, "{dockerfile}");
        }
    }
}
