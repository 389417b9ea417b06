use run_code_policy::Access;

use crate::{FileError, LastLink, Result};

/// Flags for `open(2)` whose effects are all understood, so that the rights they need are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenFlags(i32);

const UNDERSTOOD: i32 = libc::O_ACCMODE
    | libc::O_APPEND
    | libc::O_CLOEXEC
    | libc::O_CREAT
    | libc::O_DIRECT
    | libc::O_DIRECTORY
    | libc::O_DSYNC
    | libc::O_EXCL
    | libc::O_NOATIME
    | libc::O_NOCTTY
    | libc::O_NOFOLLOW
    | libc::O_NONBLOCK
    | libc::O_SYNC
    | libc::O_TRUNC;

impl OpenFlags {
    pub const READ: Self = Self(libc::O_RDONLY);
    /// Writes a file anew, creating it if need be.
    pub const REPLACE: Self = Self(libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC);

    /// # Errors
    /// `EINVAL` for a flag or an access mode that is not understood, such as `O_TMPFILE`.
    pub fn from_bits(bits: i32) -> Result<Self> {
        if bits & !UNDERSTOOD != 0 || bits & libc::O_ACCMODE == libc::O_ACCMODE {
            return Err(FileError::Os(libc::EINVAL));
        }
        Ok(Self(bits))
    }

    pub fn bits(self) -> i32 {
        self.0
    }

    pub fn non_blocking(self) -> Self {
        Self(self.0 | libc::O_NONBLOCK)
    }

    pub fn is_non_blocking(self) -> bool {
        self.0 & libc::O_NONBLOCK != 0
    }

    pub fn reads(self) -> bool {
        self.0 & libc::O_ACCMODE != libc::O_WRONLY
    }

    /// Linux creates and truncates even for a descriptor that can only read.
    pub fn writes(self) -> bool {
        self.0 & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0
    }

    pub fn creates(self) -> bool {
        self.0 & libc::O_CREAT != 0
    }

    /// The rights that opening with these flags needs.
    pub fn needs(self) -> &'static [Access] {
        match (self.reads(), self.writes()) {
            (true, true) => &[Access::Write, Access::Read],
            (true, false) => &[Access::Read],
            (false, _) => &[Access::Write],
        }
    }

    pub fn last_link(self) -> LastLink {
        let exclusive = self.creates() && self.0 & libc::O_EXCL != 0;
        if exclusive || self.0 & libc::O_NOFOLLOW != 0 { LastLink::Keep } else { LastLink::Follow }
    }
}
