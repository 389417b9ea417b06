//! A module's table of descriptors, and reading and writing through them.

use std::os::fd::BorrowedFd;

use run_code_files::DirEntry;
use wasmtime_wasi::p1::types::{Errno, Fd, Fdflags, Fdstat, Filetype, Rights, Whence};

use super::convert::{OrErrno, Result, filetype};
use crate::files::{Directory, File, Node};
use crate::stdio::would_block;
use crate::{Host, Input, Output};

/// A directory takes no descriptor of the system's, so the system's limit would not bound the table.
const MAX_DESCRIPTORS: usize = 16 * 1024;

pub enum Descriptor {
    Input { input: Input, blocks: bool },
    Output(Output),
    File { file: File, position: u64, blocks: bool },
    Directory { directory: Directory, preopened_as: Option<String>, listing: Option<Vec<DirEntry>> },
}

pub struct Descriptors(Vec<Option<Descriptor>>);

impl Descriptors {
    pub fn new(input: Input, preopens: Vec<(String, Directory)>) -> Self {
        let outputs = [Output::Stdout, Output::Stderr].map(Descriptor::Output);
        let preopen = |(name, directory)| Descriptor::Directory { directory, preopened_as: Some(name), listing: None };
        let standard = [Descriptor::Input { input, blocks: true }].into_iter().chain(outputs);
        Self(standard.chain(preopens.into_iter().map(preopen)).map(Some).collect())
    }

    pub fn add(&mut self, node: Node) -> Result<Fd> {
        let free = self.0.iter().position(Option::is_none).unwrap_or(self.0.len());
        if free == MAX_DESCRIPTORS {
            return Err(Errno::Mfile.into());
        }
        self.0.resize_with(self.0.len().max(free + 1), || None);
        self.0[free] = Some(match node {
            Node::Directory(directory) => Descriptor::Directory { directory, preopened_as: None, listing: None },
            Node::File(file) => Descriptor::File { blocks: !file.flags.is_non_blocking(), file, position: 0 },
        });
        Ok(u32::try_from(free)?.into())
    }

    pub fn get(&self, fd: Fd) -> Result<&Descriptor> {
        Ok(self.0.get(u32::from(fd) as usize).and_then(Option::as_ref).ok_or(Errno::Badf)?)
    }

    pub fn get_mut(&mut self, fd: Fd) -> Result<&mut Descriptor> {
        Ok(self.0.get_mut(u32::from(fd) as usize).and_then(Option::as_mut).ok_or(Errno::Badf)?)
    }

    pub fn take(&mut self, fd: Fd) -> Result<Descriptor> {
        Ok(self.0.get_mut(u32::from(fd) as usize).and_then(Option::take).ok_or(Errno::Badf)?)
    }

    pub fn renumber(&mut self, from: Fd, to: Fd) -> Result<()> {
        self.get(to)?;
        if from != to {
            *self.get_mut(to)? = self.take(from)?;
        }
        Ok(())
    }
}

impl Descriptor {
    pub fn node(&self) -> Result<Node> {
        match self {
            Self::File { file, .. } => Ok(Node::File(file.clone())),
            Self::Directory { directory, .. } => Ok(Node::Directory(directory.clone())),
            _ => Err(Errno::Badf.into()),
        }
    }

    pub fn file(&self) -> Result<&File> {
        match self {
            Self::File { file, .. } => Ok(file),
            Self::Directory { .. } => Err(Errno::Badf.into()),
            _ => Err(Errno::Spipe.into()),
        }
    }

    pub fn directory(&self) -> Result<&Directory> {
        match self {
            Self::Directory { directory, .. } => Ok(directory),
            _ => Err(Errno::Notdir.into()),
        }
    }

    pub fn preopen_name(&self) -> Result<&str> {
        match self {
            Self::Directory { preopened_as: Some(name), .. } => Ok(name),
            _ => Err(Errno::Badf.into()),
        }
    }

    /// What a read may have to wait for.
    pub fn waitable(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Input { input, .. } => input.descriptor(),
            Self::File { file, .. } => file.descriptor(),
            _ => None,
        }
    }

    fn blocks(&self) -> bool {
        !matches!(self, Self::Input { blocks: false, .. } | Self::File { blocks: false, .. })
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if !self.blocks() && would_block(self.waitable()) {
            return Err(Errno::Again.into());
        }
        match self {
            Self::Input { input, .. } => input.read(buffer).or_errno(),
            Self::File { file, position, .. } => {
                file.read(buffer, *position).or_errno().inspect(|count| *position += *count as u64)
            }
            Self::Directory { .. } => Err(Errno::Isdir.into()),
            Self::Output(_) => Err(Errno::Badf.into()),
        }
    }

    pub fn write(&mut self, bytes: &[u8], host: &dyn Host) -> Result<usize> {
        match self {
            Self::Output(output) => {
                host.write(*output, bytes);
                Ok(bytes.len())
            }
            Self::File { file, position, .. } => {
                let count = file.write(bytes, *position).or_errno()?;
                *position = match file.appends() {
                    true => file.handle().stat().or_errno()?.size,
                    false => position.saturating_add(count as u64),
                };
                Ok(count)
            }
            _ => Err(Errno::Badf.into()),
        }
    }

    pub fn seek(&mut self, offset: i64, whence: Whence) -> Result<u64> {
        self.file()?;
        match self {
            Self::File { file, position, .. } if file.kind != run_code_files::FileKind::Fifo => {
                let from = match whence {
                    Whence::Set => 0,
                    Whence::Cur => *position,
                    Whence::End => file.handle().stat().or_errno()?.size,
                };
                let target = from.checked_add_signed(offset).filter(|target| i64::try_from(*target).is_ok());
                *position = target.ok_or(Errno::Inval)?;
                Ok(*position)
            }
            _ => Err(Errno::Spipe.into()),
        }
    }

    /// Rights are not enforced, as in wasmtime. Programs read them to learn what a descriptor is for.
    pub fn status(&self) -> Fdstat {
        let mut flags = Fdflags::empty();
        flags.set(Fdflags::NONBLOCK, !self.blocks());
        let (fs_filetype, base) = match self {
            Self::Input { .. } => (Filetype::Unknown, Rights::FD_READ | Rights::POLL_FD_READWRITE),
            Self::Output(_) => (Filetype::Unknown, Rights::FD_WRITE | Rights::POLL_FD_READWRITE),
            Self::File { file, .. } => {
                flags.set(Fdflags::APPEND, file.appends());
                flags.set(Fdflags::DSYNC, file.flags.bits() & libc::O_SYNC == libc::O_DSYNC);
                flags.set(Fdflags::SYNC, file.flags.bits() & libc::O_SYNC == libc::O_SYNC);
                let mut rights = Rights::all();
                rights.set(Rights::FD_READ, file.flags.reads());
                rights.set(Rights::FD_WRITE, file.is_writable());
                (filetype(file.kind), rights)
            }
            Self::Directory { .. } => {
                let sizing = Rights::FD_ALLOCATE | Rights::FD_FILESTAT_SET_SIZE | Rights::PATH_FILESTAT_SET_SIZE;
                let of_files = Rights::FD_READ | Rights::FD_WRITE | Rights::FD_SEEK | Rights::FD_TELL | sizing;
                (Filetype::Directory, Rights::all() - of_files)
            }
        };
        let inheriting = if fs_filetype == Filetype::Directory { Rights::all() } else { base };
        Fdstat { fs_filetype, fs_flags: flags, fs_rights_base: base, fs_rights_inheriting: inheriting }
    }
}
