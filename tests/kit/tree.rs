//! All that can be seen of a directory tree, so that two can be compared.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The kind and the permissions, in octal.
    pub mode: String,
    /// A file's contents, or where a symlink leads.
    pub contents: String,
    pub modified: (i64, i64),
    /// The first path that names the same file.
    pub same_as: PathBuf,
    /// The value of `user.note`.
    pub attribute: Option<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tree(pub BTreeMap<PathBuf, Entry>);

impl Tree {
    pub fn of(top: &Path) -> Self {
        let mut tree = Self(BTreeMap::new());
        tree.add(top, Path::new("."), &mut HashMap::new());
        tree
    }

    fn add(&mut self, top: &Path, name: &Path, names: &mut HashMap<u64, PathBuf>) {
        let (path, mut value) = (top.join(name), [0; 64]);
        let found = path.symlink_metadata().unwrap();
        let needed = if found.is_dir() { 0o500 } else { 0o400 };
        let set_mode = |mode| {
            (found.mode() & needed != needed).then(|| fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap())
        };
        set_mode(found.mode() | needed);
        let contents = match found.file_type() {
            kind if kind.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
            kind if kind.is_symlink() => format!("{:?}", path.read_link().unwrap()),
            _ => String::new(),
        };
        let entry = Entry {
            mode: format!("{:o}", found.mode()),
            contents,
            modified: (found.mtime(), found.mtime_nsec()),
            same_as: if found.is_file() {
                names.entry(found.ino()).or_insert(name.into()).clone()
            } else {
                name.into()
            },
            attribute: rustix::fs::lgetxattr(&path, "user.note", &mut value[..])
                .ok()
                .map(|length| value[..length].to_vec()),
        };
        self.0.insert(name.into(), entry);
        if found.is_dir() {
            let mut entries = Vec::from_iter(path.read_dir().unwrap().map(|entry| entry.unwrap().file_name()));
            entries.sort();
            entries.iter().for_each(|entry| self.add(top, &name.join(entry), names));
        }
        set_mode(found.mode());
    }

    pub fn without_times(mut self) -> Self {
        self.0.values_mut().for_each(|entry| entry.modified = (0, 0));
        self
    }

    /// Lists the paths that differ, with both sides.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let paths = self.0.keys().chain(other.0.keys().filter(|path| !self.0.contains_key(*path)));
        let differing =
            paths.map(|path| (path, self.0.get(path), other.0.get(path))).filter(|(_, one, other)| one != other);
        differing
            .map(|(path, one, other)| {
                format!("{}:\n  {:.300}\n  {:.300}", path.display(), format!("{one:?}"), format!("{other:?}"))
            })
            .collect()
    }

    #[track_caller]
    pub fn assert_same(&self, other: &Self, context: &str) {
        let differences = self.differences(other);
        assert!(differences.is_empty(), "{context}\n{}", differences[..differences.len().min(10)].join("\n"));
    }
}
