use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use run_code_files::{CopyOptions, FileSystem, LastLink, OpenFlags, Owner, Times, Timestamp};
use rustix::fs::{CWD, RenameFlags};

use crate::{Sandbox, assert_denied, assert_errno};

const EPOCH: Timestamp = Timestamp { seconds: 0, nanoseconds: 0 };
const TIMES: Times = Times { accessed: EPOCH, modified: EPOCH };
const SAME_OWNER: Owner = Owner { user: None, group: None };

#[test]
fn reading_needs_a_grant() {
    let s = Sandbox::new();
    assert_eq!(s.files.read(&s.at("shelf/file")).unwrap(), b"shelf");
    assert_denied(s.files.read(&s.at("vault/file")));
    assert_eq!(s.files.read_dir(&s.at("shelf")).unwrap().len(), 1);
    assert_denied(s.files.read_dir(&s.at("vault")));
    let mut watcher = s.files.watcher().unwrap();
    watcher.add(&s.at("shelf")).unwrap();
    assert_denied(watcher.add(&s.at("vault")));
}

#[test]
fn ancestors_of_a_grant_can_be_inspected_but_not_listed() {
    let s = Sandbox::new();
    assert!(s.files.stat(Path::new("/")).unwrap().is_dir());
    assert!(s.files.lstat(&s.root).unwrap().is_dir());
    assert_denied(s.files.read_dir(&s.root));
    assert_denied(s.files.stat(&s.at("vault")));
}

#[test]
fn a_refusal_does_not_tell_what_exists() {
    let s = Sandbox::new();
    assert_errno(s.files.stat(&s.at("shelf/none")), libc::ENOENT);
    for path in ["vault/none", "vault/file/x", "vault/../work", "none/../work"] {
        assert_denied(s.files.stat(&s.at(path)));
    }
    assert_denied(s.files.create_dir(&s.at("vault/file"), 0o777));
}

#[test]
fn every_change_needs_a_write_grant() {
    type Change = fn(&dyn FileSystem, &Path) -> run_code_files::Result<()>;
    let changes: [Change; 9] = [
        |files, dir| files.write(&dir.join("new"), b"x"),
        |files, dir| files.create_dir(&dir.join("sub"), 0o777),
        |files, dir| files.remove_dir(&dir.join("sub")),
        |files, dir| files.symlink(Path::new("x"), &dir.join("link")),
        |files, dir| files.access(&dir.join("file"), libc::W_OK as u32),
        |files, dir| files.set_mode(&dir.join("file"), 0o600),
        |files, dir| files.set_owner(&dir.join("file"), SAME_OWNER, LastLink::Follow),
        |files, dir| files.set_times(&dir.join("file"), TIMES, LastLink::Follow),
        |files, dir| files.remove_file(&dir.join("file")),
    ];
    let s = Sandbox::new();
    s.link("work/to-shelf", s.at("shelf"));
    for change in changes {
        change(&s.files, &s.at("work")).unwrap();
        for way in ["shelf", "work/../shelf", "work/to-shelf"] {
            assert_denied(change(&s.files, &s.at(way)));
        }
    }
    assert_eq!(s.files.read_dir(&s.at("shelf")).unwrap().len(), 1);
    assert_eq!(s.contents("shelf/file"), "shelf");
}

#[test]
fn symlinks_are_judged_by_where_they_lead() {
    let s = Sandbox::new();
    s.link("work/absolute", s.at("shelf/file"));
    s.link("work/up", "../shelf/..");
    s.link("vault/out", "../work");
    s.link("work/secret", "../vault/file");
    assert_eq!(s.files.read(&s.at("work/absolute")).unwrap(), b"shelf");
    assert_eq!(s.files.read(&s.at("work/up/work/file")).unwrap(), b"work");
    assert_eq!(s.files.read(&s.at("vault/out/file")).unwrap(), b"work");
    assert_denied(s.files.read(&s.at("work/secret")));
    assert_denied(s.files.read(&s.at("work/up/vault/file")));
    assert_denied(s.files.real_path(&s.at("work/secret")));
    assert_denied(s.files.set_mode(&s.at("work/absolute"), 0o600));
    // The link itself is in the grant.
    assert!(s.files.lstat(&s.at("work/secret")).unwrap().is_symlink());
    s.files.remove_file(&s.at("work/secret")).unwrap();
    assert_eq!(s.contents("vault/file"), "vault");
}

#[test]
fn a_dangling_symlink_creates_only_where_writing_is_allowed() {
    let s = Sandbox::new();
    s.link("work/in", "new");
    s.link("work/out", "../shelf/new");
    s.files.write(&s.at("work/in"), b"x").unwrap();
    assert_eq!(s.contents("work/new"), "x");
    assert_denied(s.files.write(&s.at("work/out"), b"x"));
    assert!(!s.at("shelf/new").exists());
}

#[test]
fn both_ends_of_a_rename_link_or_copy_are_checked() {
    let s = Sandbox::new();
    let copy = |from, to| (s.files).copy_file(&s.at(from), &s.at(to), CopyOptions::default());
    copy("shelf/file", "work/copy").unwrap();
    assert_denied(copy("vault/file", "work/copy"));
    assert_denied(copy("work/file", "shelf/file"));
    assert_eq!(s.contents("work/copy"), "shelf");
    for operation in [FileSystem::hard_link, FileSystem::rename] {
        assert_denied(operation(&s.files, &s.at("shelf/file"), &s.at("work/new")));
        assert_denied(operation(&s.files, &s.at("work/file"), &s.at("shelf/new")));
        operation(&s.files, &s.at("work/file"), &s.at("work/new")).unwrap();
        s.files.remove_file(&s.at("work/new")).unwrap();
    }
}

#[test]
fn access_follows_from_the_open_flags() {
    let s = Sandbox::new();
    let open = |path, bits| {
        let flags = OpenFlags::from_bits(bits)?;
        s.files.open(&s.at(path), flags, 0o666).map(drop)
    };
    open("shelf/file", libc::O_RDONLY | libc::O_NOFOLLOW).unwrap();
    for bits in [libc::O_WRONLY, libc::O_RDWR, libc::O_TRUNC, libc::O_CREAT] {
        open("work/file", bits).unwrap();
        assert_denied(open("shelf/file", bits));
    }
    for bits in [libc::O_TMPFILE | libc::O_RDWR, libc::O_PATH, 3, 1 << 30] {
        assert_errno(open("work", bits), libc::EINVAL);
    }
    assert_eq!(s.contents("shelf/file"), "shelf");
}

#[test]
fn a_descriptor_for_reading_changes_attributes_only_in_a_write_grant() {
    let s = Sandbox::new();
    let open = |path| s.files.open(&s.at(path), OpenFlags::READ, 0).unwrap();
    let (allowed, refused) = (open("work/file"), open("shelf/file"));
    allowed.set_mode(0o600).unwrap();
    assert_denied(refused.set_mode(0o600));
    allowed.set_times(TIMES).unwrap();
    assert_denied(refused.set_times(TIMES));
    allowed.set_owner(SAME_OWNER).unwrap();
    assert_denied(refused.set_owner(SAME_OWNER));
}

#[test]
fn links_in_proc_are_judged_by_where_they_lead() {
    let s = Sandbox::new();
    let by_root = |path| PathBuf::from(format!("/proc/self/root{}", s.at(path).display()));
    assert_eq!(s.files.read(&by_root("shelf/file")).unwrap(), b"shelf");
    assert_denied(s.files.read(&by_root("vault/file")));
    let by_descriptor = |path| {
        let held = std::fs::File::open(s.at(path)).unwrap();
        let link = format!("/proc/self/fd/{}", held.as_raw_fd());
        s.files.read(Path::new(&link))
    };
    assert_eq!(by_descriptor("shelf/file").unwrap(), b"shelf");
    assert_denied(by_descriptor("vault/file"));
}

#[test]
fn a_parent_swapped_during_the_call_does_not_redirect_it() {
    let s = Sandbox::new();
    let (directory, link, file) = (s.at("work/a"), s.at("work/b"), s.at("work/a/file"));
    std::fs::create_dir(&directory).unwrap();
    s.link("work/b", s.at("vault"));
    let done = AtomicBool::new(false);
    let deadline = Instant::now() + Duration::from_secs(20);
    let (mut allowed, mut refused, mut leaked) = (0, 0, 0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                rustix::fs::renameat_with(CWD, &directory, CWD, &link, RenameFlags::EXCHANGE).unwrap();
            }
        });
        while (allowed < 500 || refused < 500) && Instant::now() < deadline {
            match s.files.write(&file, b"work") {
                Ok(()) => allowed += 1,
                Err(_) => refused += 1,
            }
            leaked += u32::from(s.files.read(&file).is_ok_and(|text| text == b"vault"));
            _ = s.files.remove_file(&file);
        }
        done.store(true, Ordering::Relaxed);
    });
    assert!(allowed > 0 && refused > 0, "the swap was never seen");
    assert_eq!((leaked, s.contents("vault/file").as_str()), (0, "vault"));
}

#[test]
fn a_listed_directory_that_becomes_a_symlink_is_judged_anew() {
    let s = Sandbox::new();
    std::fs::create_dir(s.at("work/dir")).unwrap();
    std::fs::write(s.at("work/dir/file"), "x").unwrap();
    // Past a tick of the clock that stamps files, so that the listing vouches for this one.
    std::thread::sleep(Duration::from_millis(20));
    s.files.read_dir(&s.at("work/dir")).unwrap();
    assert_eq!(s.files.stat(&s.at("work/dir/file")).unwrap().size, 1);

    // The very inode that was listed, now out of reach, and then another file of that name.
    std::fs::rename(s.at("work/dir/file"), s.at("vault/moved")).unwrap();
    std::fs::remove_dir(s.at("work/dir")).unwrap();
    s.link("work/dir", s.at("vault"));
    assert_denied(s.files.stat(&s.at("work/dir/moved")));
    assert_denied(s.files.stat(&s.at("work/dir/file")));
}

#[test]
fn removing_a_tree_follows_no_symlink() {
    let s = Sandbox::new();
    std::fs::create_dir_all(s.at("work/tree/deep")).unwrap();
    s.link("work/tree/deep/out", s.at("shelf"));
    s.files.remove_dir_all(&s.at("work/tree")).unwrap();
    assert!(!s.at("work/tree").exists());
    assert_denied(s.files.remove_dir_all(&s.at("shelf")));
    assert_eq!(s.contents("shelf/file"), "shelf");
}
