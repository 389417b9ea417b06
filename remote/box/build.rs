//! Lists the Pi extension's files, which the binary carries into a box.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = Path::new("../..").canonicalize()?;
    let mut files = Vec::new();
    for part in ["package.json", "pi"] {
        println!("cargo::rerun-if-changed=../../{part}");
        collect(root.join(part), &mut files)?;
    }
    files.sort();
    let mut list = String::new();
    for file in &files {
        let _ = writeln!(list, "({:?}, include_str!({file:?})),", file.strip_prefix(&root).unwrap_or(file));
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("extension.rs"), format!("&[{list}]"))
}

fn collect(path: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_dir() && !path.ends_with("node_modules") {
        fs::read_dir(path)?.try_for_each(|entry| collect(entry?.path(), files))?;
    } else if path.extension().is_some_and(|extension| extension == "ts" || extension == "json") {
        files.push(path);
    }
    Ok(())
}
