//! Turns the many system calls that change a file into a few.

use libc::*;
use run_code_policy::{END_OF_RUN, SETTLE};
use rustix::fs::{AtFlags, OFlags, RenameFlags, ResolveFlags, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::filter::{FCHMODAT2, ON_ONE_PROCESS};
use super::listener::Notification;
use super::processes::Target;
use super::temp::{Buffer, Look, Repeat};

const MAX_ATTRIBUTE_BYTES: u64 = 64 * 1024;
const OPEN_HOW_BYTES: u64 = 24;
/// The flags of `open` that mean something. It ignores others, where `openat2` refuses them.
const OPEN_FLAGS: u64 = 0o37777703;

/// A path as a call names it.
pub struct At {
    /// The descriptor from which a relative path starts.
    pub directory: i32,
    /// Without one, the descriptor itself is meant.
    pub path: Option<Vec<u8>>,
    /// Whether a symlink at the end is followed.
    pub follows: bool,
    pub resolve: ResolveFlags,
}

pub enum Call {
    /// It changes no file.
    Harmless,
    /// Opens a file only to read it.
    Read {
        at: At,
        flags: OFlags,
    },
    Open {
        at: At,
        flags: OFlags,
        mode: u32,
    },
    Make {
        at: At,
        new: New,
    },
    Link {
        from: At,
        to: At,
    },
    Remove {
        at: At,
        flags: AtFlags,
    },
    Rename {
        from: At,
        to: At,
        flags: RenameFlags,
    },
    Set {
        at: At,
        attribute: Attribute,
    },
    /// Our own processes ask for staged changes to be judged, by one of the markers.
    Settle {
        file: Option<At>,
        marker: u64,
    },
    /// The process exits with success.
    Exit,
    Look(Look),
    WorkingDirectory {
        address: u64,
        size: u64,
    },
    /// Signals a process, or changes its limits or its priority.
    ActOn(Target),
    Bind {
        descriptor: i32,
        address: Vec<u8>,
    },
    Listen {
        descriptor: i32,
        backlog: i32,
    },
    Connect {
        descriptor: i32,
        address: Vec<u8>,
    },
    /// Sends a datagram to this address.
    Send(Vec<u8>),
    /// Truncates a file that is open for writing.
    Shorten {
        at: At,
        length: u64,
    },
}

pub enum New {
    Directory(u32),
    /// With its kind and its mode.
    Node(u32),
    Symlink(Vec<u8>),
    /// By `bind`.
    Socket,
}

pub enum Attribute {
    Length(u64),
    Mode(u32),
    Owner(u32, u32),
    Times(Timestamps),
    /// Without a value, it is removed.
    Extended(Vec<u8>, Option<(Vec<u8>, XattrFlags)>),
}

/// Gives the flags of an `open` that has them in a register.
fn open_flags(Notification { number, arguments, .. }: &Notification) -> Option<c_int> {
    #[cfg(target_arch = "x86_64")]
    if *number == SYS_open {
        return Some(arguments[1] as c_int);
    }
    (*number == SYS_openat).then_some(arguments[2] as c_int)
}

/// Says whether letting this call go on could truncate a file that it only reads, by the flags that the kernel will see.
pub fn may_truncate_unseen(call: &Notification) -> bool {
    let truncates = |flags| flags & (O_ACCMODE | O_TRUNC) == O_TRUNC || flags & O_ACCMODE == O_ACCMODE;
    call.number == SYS_openat2 || open_flags(call).is_some_and(truncates)
}

/// Says whether letting this call go on could open a file for reading. Landlock refuses one that writes too.
pub fn may_read(call: &Notification) -> bool {
    call.number == SYS_openat2 || open_flags(call).is_some_and(|flags| flags & (O_ACCMODE | O_PATH) == O_RDONLY)
}

/// Says whether this is a read or a signal, neither of which the init makes on a run's behalf unchecked.
pub fn is_inits_own_business(call: &Notification) -> bool {
    call.number == SYS_kill
        || open_flags(call).is_some_and(|flags| flags & (O_ACCMODE | O_CREAT | O_TRUNC | O_PATH) == O_RDONLY)
}

struct Reader<'r>(&'r Caller<'r>);

impl Reader<'_> {
    fn descriptor(&self, descriptor: u64) -> Result<At, Errno> {
        let at = At { directory: descriptor as i32, path: None, follows: true, resolve: ResolveFlags::empty() };
        if at.directory < 0 { Err(Errno::BADF) } else { Ok(at) }
    }

    /// Reads a path that takes `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`.
    fn flagged(&self, directory: u64, path: u64, flags: u64) -> Result<At, Errno> {
        let (flags, path) = (flags as c_int, self.0.string(path)?);
        if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
            return Err(Errno::INVAL);
        }
        if path.is_empty() && flags & AT_EMPTY_PATH == 0 {
            return Err(Errno::NOENT);
        }
        let (path, follows) = (Some(path).filter(|path| !path.is_empty()), flags & AT_SYMLINK_NOFOLLOW == 0);
        Ok(At { directory: directory as i32, path, follows, resolve: ResolveFlags::empty() })
    }

    fn entry(&self, directory: u64, path: u64) -> Result<At, Errno> {
        self.flagged(directory, path, AT_SYMLINK_NOFOLLOW as u64)
    }

    fn followed(&self, directory: u64, path: u64) -> Result<At, Errno> {
        self.flagged(directory, path, 0)
    }

    fn open(&self, directory: u64, path: u64, flags: u64, mode: u64) -> Result<Call, Errno> {
        let flags = OFlags::from_bits_retain((flags & OPEN_FLAGS) as u32);
        let changes = !flags.contains(OFlags::PATH)
            && flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC);
        let follows = !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL);
        if !changes {
            return match self.entry(directory, path) {
                Ok(at) => Ok(Call::Read { at: At { follows, ..at }, flags }),
                // The caller's memory is closed to us.
                Err(Errno::PERM) => Ok(Call::Harmless),
                Err(errno) => Err(errno),
            };
        }
        let creates = flags.contains(OFlags::CREATE) || flags.contains(OFlags::TMPFILE);
        Ok(Call::Open {
            at: At { follows, ..self.entry(directory, path)? },
            flags,
            mode: if creates { mode as u32 & 0o7777 } else { 0 },
        })
    }

    fn open_how(&self, directory: u64, path: u64, how: u64, size: u64) -> Result<Call, Errno> {
        let [flags, mode, resolve] =
            if size < OPEN_HOW_BYTES { return Err(Errno::INVAL) } else { self.0.words(how)? };
        let mut call = self.open(directory, path, flags, mode)?;
        if let Call::Read { at, .. } = &mut call {
            at.resolve = ResolveFlags::from_bits_retain(resolve);
        }
        if let Call::Open { at, mode: used, .. } = &mut call {
            at.resolve = ResolveFlags::from_bits_retain(resolve);
            if flags & !OPEN_FLAGS != 0 || mode != u64::from(*used) || resolve > 0x3f {
                return Err(Errno::INVAL);
            }
        }
        Ok(call)
    }

    /// Reads two pairs of seconds and fractions, each of which is `unit` nanoseconds.
    fn times(&self, directory: u64, path: u64, flags: u64, times: u64, unit: i64) -> Result<Call, Errno> {
        let words = if times == 0 { None } else { Some(self.0.words::<4>(times)?.map(u64::cast_signed)) };
        let time = |first: usize| match words {
            Some(words) => Timespec { tv_sec: words[first], tv_nsec: words[first + 1].saturating_mul(unit) },
            None => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
        };
        let at = if path == 0 { self.descriptor(directory)? } else { self.flagged(directory, path, flags)? };
        Ok(Call::Set {
            at,
            attribute: Attribute::Times(Timestamps { last_access: time(0), last_modification: time(2) }),
        })
    }

    fn set_extended(&self, at: At, [_, name, value, size, flags, _]: [u64; 6]) -> Result<Call, Errno> {
        let value =
            if size > MAX_ATTRIBUTE_BYTES { return Err(Errno::TOOBIG) } else { self.0.bytes(value, size as usize)? };
        let value = Some((value, XattrFlags::from_bits_retain(flags as u32)));
        Ok(Call::Set { at, attribute: Attribute::Extended(self.0.string(name)?, value) })
    }

    fn address(&self, address: u64, length: u64) -> Result<Vec<u8>, Errno> {
        let length = usize::try_from(length as c_int).ok().filter(|length| *length <= size_of::<sockaddr_storage>());
        self.0.bytes(address, length.ok_or(Errno::INVAL)?)
    }

    /// Reads a call that only looks at the path in one of its arguments. The kernel knows best what to make of a bad one.
    fn look(&self, call: &Notification, path: usize, follows: bool, result: Option<Buffer>, is_repeated: bool) -> Call {
        let Notification { number, arguments, .. } = *call;
        let Ok(at) = self.entry(AT_FDCWD as u64, arguments[path]) else { return Call::Harmless };
        let address = [SYS_chdir, SYS_execve].contains(&number).then_some(arguments[path]);
        let repeat = is_repeated.then_some(Repeat { number, arguments, path, result });
        Call::Look(Look { at: At { follows, ..at }, repeat, runs_it: number == SYS_execve, address })
    }

    /// Reads the calls that come only where the broker stands in for namespaces.
    #[allow(non_upper_case_globals, reason = "these are libc's names")]
    fn without_namespaces(&self, call: &Notification) -> Option<Call> {
        let [a, b, c, d, ..] = call.arguments;
        let follows = |flags: u64| flags as c_int & AT_SYMLINK_NOFOLLOW == 0;
        let repeat = |path, follows, result| self.look(call, path, follows, result, true);
        let whole = |index, bytes| Some(Buffer::Whole { index, bytes });
        Some(match call.number {
            SYS_newfstatat => repeat(1, follows(d), whole(2, size_of::<stat>())),
            SYS_statx => repeat(1, follows(c), whole(4, size_of::<rustix::fs::Statx>())),
            SYS_statfs => repeat(0, true, whole(1, size_of::<statfs>())),
            SYS_faccessat => repeat(1, true, None),
            SYS_faccessat2 => repeat(1, follows(d), None),
            SYS_readlinkat => repeat(1, false, Some(Buffer::Partial { index: 2 })),
            #[cfg(target_arch = "x86_64")]
            SYS_stat | SYS_lstat => repeat(0, call.number == SYS_stat, whole(1, size_of::<stat>())),
            #[cfg(target_arch = "x86_64")]
            SYS_access => repeat(0, true, None),
            #[cfg(target_arch = "x86_64")]
            SYS_readlink => repeat(0, false, Some(Buffer::Partial { index: 1 })),
            SYS_chdir | SYS_execve | SYS_getxattr | SYS_listxattr => self.look(call, 0, true, None, false),
            SYS_lgetxattr | SYS_llistxattr => self.look(call, 0, false, None, false),
            SYS_inotify_add_watch => self.look(call, 1, true, None, false),
            SYS_getcwd => Call::WorkingDirectory { address: a, size: b },
            SYS_kill => Call::ActOn(Target::of_signal(a as i32)),
            // Only `F_SETOWN` comes here, which sends signals when a descriptor is ready.
            SYS_fcntl => Call::ActOn(Target::of_signal(c as i32)),
            SYS_setpriority => Call::ActOn(Target::of_priority(a as u32, b as i32)),
            SYS_ioprio_set => Call::ActOn(Target::of_priority((a as u32).wrapping_sub(1), b as i32)),
            number if ON_ONE_PROCESS.contains(&number) => Call::ActOn(Target::One(a as i32)),
            _ => return None,
        })
    }
}

impl Call {
    #[allow(non_upper_case_globals, reason = "these are libc's names")]
    pub fn read(
        call @ Notification { number, arguments, .. }: &Notification,
        caller: &Caller<'_>,
    ) -> Result<Self, Errno> {
        let (read, [a, b, c, d, e, _]) = (Reader(caller), *arguments);
        if let Some(call) = read.without_namespaces(call) {
            return Ok(call);
        }
        let cwd = AT_FDCWD as u64;
        let set = |at, attribute| Ok(Self::Set { at, attribute });
        let mode = |mode: u64| Attribute::Mode(mode as u32 & 0o7777);
        let owner = |user: u64, group: u64| Attribute::Owner(user as u32, group as u32);
        let unset = |name| caller.string(name).map(|name| Attribute::Extended(name, None));
        let rename =
            |from, to, flags: u64| Ok(Self::Rename { from, to, flags: RenameFlags::from_bits_retain(flags as u32) });
        match *number {
            SYS_openat => read.open(a, b, c, d),
            SYS_openat2 => read.open_how(a, b, c, d),
            SYS_mkdirat => Ok(Self::Make { at: read.entry(a, b)?, new: New::Directory(c as u32) }),
            SYS_mknodat => Ok(Self::Make { at: read.entry(a, b)?, new: New::Node(c as u32) }),
            SYS_symlinkat => Ok(Self::Make { new: New::Symlink(caller.string(a)?), at: read.entry(b, c)? }),
            SYS_bind => Ok(Self::Bind { descriptor: a as i32, address: read.address(b, c)? }),
            SYS_listen => Ok(Self::Listen { descriptor: a as i32, backlog: b as i32 }),
            SYS_linkat if e as c_int & !(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) != 0 => Err(Errno::INVAL),
            SYS_linkat => {
                let from = read.flagged(a, b, e & AT_EMPTY_PATH as u64)?;
                Ok(Self::Link {
                    from: At { follows: e & AT_SYMLINK_FOLLOW as u64 != 0, ..from },
                    to: read.entry(c, d)?,
                })
            }
            SYS_unlinkat => Ok(Self::Remove { at: read.entry(a, b)?, flags: AtFlags::from_bits_retain(c as u32) }),
            SYS_renameat => rename(read.entry(a, b)?, read.entry(c, d)?, 0),
            SYS_renameat2 => rename(read.entry(a, b)?, read.entry(c, d)?, e),
            SYS_truncate if b.cast_signed() < 0 => Err(Errno::INVAL),
            SYS_truncate => set(read.followed(cwd, a)?, Attribute::Length(b)),
            SYS_ftruncate if [SETTLE, END_OF_RUN].contains(&b) => {
                Ok(Self::Settle { file: read.descriptor(a).ok(), marker: b })
            }
            SYS_exit_group => Ok(Self::Exit),
            SYS_connect => Ok(Self::Connect { descriptor: a as i32, address: read.address(b, c)? }),
            SYS_sendto => read.address(e, arguments[5]).map(Self::Send),
            SYS_ftruncate => Ok(Self::Shorten { at: read.descriptor(a)?, length: b }),
            SYS_fchmod => set(read.descriptor(a)?, mode(b)),
            SYS_fchmodat => set(read.followed(a, b)?, mode(c)),
            FCHMODAT2 => set(read.flagged(a, b, d)?, mode(c)),
            SYS_fchown => set(read.descriptor(a)?, owner(b, c)),
            SYS_fchownat => set(read.flagged(a, b, e)?, owner(c, d)),
            SYS_utimensat => read.times(a, b, d, c, 1),
            SYS_setxattr => read.set_extended(read.followed(cwd, a)?, *arguments),
            SYS_lsetxattr => read.set_extended(read.entry(cwd, a)?, *arguments),
            SYS_fsetxattr => read.set_extended(read.descriptor(a)?, *arguments),
            SYS_removexattr => set(read.followed(cwd, a)?, unset(b)?),
            SYS_lremovexattr => set(read.entry(cwd, a)?, unset(b)?),
            SYS_fremovexattr => set(read.descriptor(a)?, unset(b)?),
            #[cfg(target_arch = "x86_64")]
            older => match older {
                SYS_open => read.open(cwd, a, b, c),
                SYS_creat => read.open(cwd, a, (O_WRONLY | O_CREAT | O_TRUNC) as u64, b),
                SYS_mkdir => Ok(Self::Make { at: read.entry(cwd, a)?, new: New::Directory(b as u32) }),
                SYS_mknod => Ok(Self::Make { at: read.entry(cwd, a)?, new: New::Node(b as u32) }),
                SYS_symlink => Ok(Self::Make { new: New::Symlink(caller.string(a)?), at: read.entry(cwd, b)? }),
                SYS_link => Ok(Self::Link { from: read.entry(cwd, a)?, to: read.entry(cwd, b)? }),
                SYS_unlink => Ok(Self::Remove { at: read.entry(cwd, a)?, flags: AtFlags::empty() }),
                SYS_rmdir => Ok(Self::Remove { at: read.entry(cwd, a)?, flags: AtFlags::REMOVEDIR }),
                SYS_rename => rename(read.entry(cwd, a)?, read.entry(cwd, b)?, 0),
                SYS_chmod => set(read.followed(cwd, a)?, mode(b)),
                SYS_chown => set(read.followed(cwd, a)?, owner(b, c)),
                SYS_lchown => set(read.entry(cwd, a)?, owner(b, c)),
                SYS_utimes => read.times(cwd, a, 0, b, 1000),
                SYS_futimesat => read.times(a, b, 0, c, 1000),
                SYS_utime if b == 0 => read.times(cwd, a, 0, 0, 1),
                SYS_utime => {
                    let [last_access, last_modification] =
                        caller.words(b)?.map(|seconds| Timespec { tv_sec: seconds as i64, tv_nsec: 0 });
                    set(read.followed(cwd, a)?, Attribute::Times(Timestamps { last_access, last_modification }))
                }
                _ => Err(Errno::NOSYS),
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => Err(Errno::NOSYS),
        }
    }
}
