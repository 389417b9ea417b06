use std::path::Path;

use run_code_files::{ChangeKind, CopyOptions, FileSystem};

use crate::{Sandbox, assert_denied, assert_errno};

#[test]
fn paths_resolve_as_the_kernel_resolves_them() {
    let s = Sandbox::new();
    // Deep enough that no run of `..` passes through a place outside the grant.
    let base = "work/a/b/c";
    std::fs::create_dir_all(s.at(base).join("dir/sub")).unwrap();
    std::fs::write(s.at(base).join("file"), "x").unwrap();
    s.link(&format!("{base}/far"), s.at(base).join("dir"));
    let links = "near:dir/sub alias:file dangling:none loop:loop slashed:file/ dir/up:..";
    for (link, target) in links.split(' ').filter_map(|pair| pair.split_once(':')) {
        s.link(&format!("{base}/{link}"), target);
    }
    let names = "dir sub file near far alias dangling loop slashed up none . .. /";
    let names: Vec<_> = names.split(' ').map(|name| name.trim_matches('/')).collect();
    let ours = |outcome: run_code_files::Result<run_code_files::Metadata>| {
        outcome.map(|file| file.inode).map_err(|error| error.errno())
    };
    let kernels = |outcome: std::io::Result<std::fs::Metadata>| {
        outcome.map(|file| std::os::unix::fs::MetadataExt::ino(&file)).map_err(|error| error.raw_os_error().unwrap())
    };
    for first in &names {
        for second in &names {
            for third in &names {
                let path = s.at(&format!("{base}/{first}/{second}/{third}"));
                let path = path.as_path();
                assert_eq!(ours(s.files.stat(path)), kernels(path.metadata()), "{path:?}");
                let expected = kernels(path.symlink_metadata());
                assert_eq!(ours(s.files.lstat(path)), expected, "{path:?}");
            }
        }
    }
}

#[test]
fn a_trailing_slash_or_dot_names_only_a_directory() {
    let s = Sandbox::new();
    s.files.create_dir(&s.at("work/dir/"), 0o777).unwrap();
    s.link("work/link", "dir");
    assert_errno(s.files.remove_file(&s.at("work/file/")), libc::ENOTDIR);
    assert_errno(s.files.remove_file(&s.at("work/file/.")), libc::ENOTDIR);
    assert_errno(s.files.remove_dir(&s.at("work/link/")), libc::ENOTDIR);
    assert_errno(s.files.remove_dir(&s.at("work/dir/.")), libc::EINVAL);
    let rename = |from, to| s.files.rename(&s.at(from), &s.at(to));
    assert_errno(rename("work/file", "work/new/"), libc::ENOTDIR);
    rename("work/dir/", "work/new/").unwrap();
    s.files.remove_dir(&s.at("work/new/")).unwrap();
}

#[test]
fn malformed_paths_are_errors() {
    let s = Sandbox::new();
    assert_errno(s.files.stat(Path::new("")), libc::ENOENT);
    assert_errno(s.files.stat(Path::new("relative")), libc::EINVAL);
    assert_errno(s.files.stat(&s.at("work/a\0b")), libc::EINVAL);
    let long = s.at("work").join("x/".repeat(4000));
    assert_errno(s.files.stat(&long), libc::ENAMETOOLONG);
}

#[test]
fn creating_directories_passes_over_those_that_exist() {
    let s = Sandbox::new();
    let create = |path| s.files.create_dir_all(&s.at(path), 0o777);
    assert_eq!(create("work/a/b/c").unwrap(), Some(s.at("work/a")));
    assert_eq!(create("work/a/b").unwrap(), None);
    assert_eq!(create("shelf").unwrap(), None);
    assert_eq!(s.take_events().len(), 3);
    assert_errno(create("work/file"), libc::EEXIST);
    assert_errno(create("work/file/a"), libc::ENOTDIR);
    assert_denied(create("shelf/a"));
}

#[test]
fn copying_a_file_onto_itself_keeps_it() {
    let s = Sandbox::new();
    s.link("work/alias", "file");
    let (from, to) = (s.at("work/file"), s.at("work/alias"));
    s.files.copy_file(&from, &to, CopyOptions::default()).unwrap();
    assert_eq!(s.contents("work/file"), "work");
}

#[test]
fn the_observer_hears_real_paths() {
    let s = Sandbox::new();
    s.link("work/here", ".");
    s.files.read(&s.at("work/file")).unwrap();
    s.files.write(&s.at("work/here/a"), b"x").unwrap();
    s.files.rename(&s.at("work/a"), &s.at("work/b")).unwrap();
    assert_errno(s.files.remove_file(&s.at("work/a")), libc::ENOENT);
    assert_denied(s.files.write(&s.at("shelf/a"), b"x"));
    let expected = ["wrote work/a", "removed work/a", "wrote work/b", "denied"];
    assert_eq!(s.take_events(), expected);
}

#[test]
fn a_watcher_reports_changes_until_it_is_removed() {
    let s = Sandbox::new();
    let mut watcher = s.files.watcher().unwrap();
    let id = watcher.add(&s.at("work")).unwrap();
    s.files.write(&s.at("work/new"), b"x").unwrap();
    let changes = watcher.take_changes().unwrap();
    let kinds: Vec<_> = changes.iter().map(|change| change.kind).collect();
    assert_eq!(kinds, [ChangeKind::Renamed, ChangeKind::Modified]);
    assert_eq!((changes[0].id, changes[0].name.clone()), (id, Some("new".into())));
    watcher.remove(id);
    watcher.take_changes().unwrap();
    s.files.write(&s.at("work/new"), b"y").unwrap();
    assert_eq!(watcher.take_changes().unwrap(), []);
}
