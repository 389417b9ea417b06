//! The functions of `wasi_snapshot_preview1`. Each blocks the program's thread, though wasmtime-wasi declares some async.

use std::path::PathBuf;

use run_code_files::Metadata;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p1::types::*;
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wiggle::GuestPtr;

use super::convert::{OrErrno, Result, buffer, filestat, fill, last_link, new_times, open_bits};
use super::descriptors::Descriptor;
use super::{Guest, convert, listing};
use crate::files::Intent::{self, MakeDirectory, Open, Other};

type Memory<'a> = wiggle::GuestMemory<'a>;
type Text = GuestPtr<str>;
type Bytes = GuestPtr<u8>;

/// As many as Linux takes in one `readv`. It also bounds what one `poll_oneoff` makes us copy.
const MAX_VECTORS: u32 = 1024;

impl Guest {
    fn path(&self, memory: &Memory, fd: Fd, path: Text, intent: Intent) -> Result<PathBuf> {
        if path.len() >= libc::PATH_MAX as u32 {
            return Err(Errno::Nametoolong.into());
        }
        let directory = self.descriptors.get(fd)?.directory()?;
        let path = self.files.resolve(directory, &memory.as_cow_str(path)?, intent).or_errno()?;
        if self.is_probing && !self.files.may_inspect(&path) { Err(Errno::Noent.into()) } else { Ok(path) }
    }

    fn no_socket<T>(&self, fd: Fd) -> Result<T> {
        self.descriptors.get(fd).and(Err(Errno::Notsock.into()))
    }
}

/// Moves bytes through one buffer after another, until one is not done in full. `step` is told how many came before.
fn transfer(
    memory: &mut Memory,
    vectors: IovecArray,
    only_first: bool,
    mut step: impl FnMut(&mut [u8], u64) -> Result<usize>,
) -> Result<Size> {
    let mut total: Size = 0;
    for vector in vectors.iter().take(MAX_VECTORS as usize) {
        let Iovec { buf, buf_len } = memory.read(vector?)?;
        if buf_len == 0 || total.checked_add(buf_len).is_none() {
            continue;
        }
        let count = match step(buffer(memory, buf, buf_len)?, total.into()) {
            Err(_) if total > 0 => break,
            count => Size::try_from(count?)?,
        };
        total += count;
        if count < buf_len || only_first {
            break;
        }
    }
    Ok(total)
}

/// The two are laid out alike.
fn as_iovecs(vectors: CiovecArray) -> IovecArray {
    vectors.as_ptr().cast::<Iovec>().as_array(vectors.len())
}

// One call to a line or two reads as the table that it is.
#[rustfmt::skip]
impl WasiSnapshotPreview1 for Guest {
    /// It bounds copies that wasmtime-wasi makes. We work in the program's own memory.
    fn set_hostcall_fuel(&mut self, _: usize) {}

    fn args_get(&mut self, memory: &mut Memory, pointers: GuestPtr<Bytes>, space: Bytes) -> Result<()> {
        convert::write_strings(memory, &self.args, pointers, space)
    }
    fn args_sizes_get(&mut self, _: &mut Memory) -> Result<(Size, Size)> {
        convert::string_sizes(&self.args)
    }
    fn environ_get(&mut self, memory: &mut Memory, pointers: GuestPtr<Bytes>, space: Bytes) -> Result<()> {
        convert::write_strings(memory, &self.env, pointers, space)
    }
    fn environ_sizes_get(&mut self, _: &mut Memory) -> Result<(Size, Size)> {
        convert::string_sizes(&self.env)
    }
    fn clock_res_get(&mut self, _: &mut Memory, _: Clockid) -> Result<Timestamp> {
        Ok(1)
    }
    fn clock_time_get(&mut self, _: &mut Memory, clock: Clockid, _: Timestamp) -> Result<Timestamp> {
        Ok(self.now(clock).as_nanos().try_into()?)
    }

    async fn fd_advise(&mut self, _: &mut Memory<'_>, fd: Fd, _: u64, _: u64, _: Advice) -> Result<()> {
        self.descriptors.get(fd)?.file().map(drop)
    }
    fn fd_allocate(&mut self, _: &mut Memory, fd: Fd, _: u64, _: u64) -> Result<()> {
        self.descriptors.get(fd)?.file().and(Err(Errno::Notsup.into()))
    }
    async fn fd_close(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result<()> {
        self.descriptors.take(fd).map(drop)
    }
    async fn fd_datasync(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result<()> {
        self.files.sync(&self.descriptors.get(fd)?.node()?, true).or_errno()
    }
    async fn fd_sync(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result<()> {
        self.files.sync(&self.descriptors.get(fd)?.node()?, false).or_errno()
    }
    async fn fd_fdstat_get(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result<Fdstat> {
        Ok(self.descriptors.get(fd)?.status())
    }
    fn fd_fdstat_set_flags(&mut self, _: &mut Memory, fd: Fd, flags: Fdflags) -> Result<()> {
        match self.descriptors.get_mut(fd)? {
            Descriptor::Input { blocks, .. } => *blocks = !flags.contains(Fdflags::NONBLOCK),
            Descriptor::File { file, blocks, .. } => {
                *file = self.files.with_appending(file, flags.contains(Fdflags::APPEND)).or_errno()?;
                *blocks = !flags.contains(Fdflags::NONBLOCK);
            }
            Descriptor::Output(_) | Descriptor::Directory { .. } => {}
        }
        Ok(())
    }
    fn fd_fdstat_set_rights(&mut self, _: &mut Memory, fd: Fd, _: Rights, _: Rights) -> Result<()> {
        self.descriptors.get(fd).and(Err(Errno::Notsup.into()))
    }
    async fn fd_filestat_get(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result<Filestat> {
        let node = self.descriptors.get(fd)?.node().ok();
        Ok(filestat(&node.map_or(Ok(Metadata::default()), |node| self.files.stat_node(&node)).or_errno()?))
    }
    async fn fd_filestat_set_size(&mut self, _: &mut Memory<'_>, fd: Fd, size: u64) -> Result<()> {
        self.descriptors.get(fd)?.file()?.handle().set_len(size).or_errno()
    }
    async fn fd_filestat_set_times(
        &mut self, _: &mut Memory<'_>, fd: Fd, accessed: u64, modified: u64, flags: Fstflags,
    ) -> Result<()> {
        let times = new_times(accessed, modified, flags)?;
        self.files.set_node_times(&self.descriptors.get(fd)?.node()?, times).or_errno()
    }
    async fn fd_read(&mut self, memory: &mut Memory<'_>, fd: Fd, into: IovecArray) -> Result<Size> {
        let descriptor = self.descriptors.get_mut(fd)?;
        // A second read of a pipe could wait, though there are bytes to give.
        transfer(memory, into, descriptor.waitable().is_some(), |buffer, _| descriptor.read(buffer))
    }
    async fn fd_pread(&mut self, memory: &mut Memory<'_>, fd: Fd, into: IovecArray, at: u64) -> Result<Size> {
        let file = self.descriptors.get(fd)?.file()?;
        transfer(memory, into, false, |buffer, done| file.read(buffer, at.saturating_add(done)).or_errno())
    }
    async fn fd_write(&mut self, memory: &mut Memory<'_>, fd: Fd, from: CiovecArray) -> Result<Size> {
        let descriptor = self.descriptors.get_mut(fd)?;
        transfer(memory, as_iovecs(from), false, |bytes, _| descriptor.write(bytes, &*self.host))
    }
    async fn fd_pwrite(&mut self, memory: &mut Memory<'_>, fd: Fd, from: CiovecArray, at: u64) -> Result<Size> {
        let file = self.descriptors.get(fd)?.file()?;
        transfer(memory, as_iovecs(from), false, |bytes, done| file.write(bytes, at.saturating_add(done)).or_errno())
    }
    fn fd_prestat_get(&mut self, _: &mut Memory, fd: Fd) -> Result<Prestat> {
        Ok(Prestat::Dir(PrestatDir { pr_name_len: self.descriptors.get(fd)?.preopen_name()?.len().try_into()? }))
    }
    fn fd_prestat_dir_name(&mut self, memory: &mut Memory, fd: Fd, into: Bytes, room: Size) -> Result<()> {
        let name = self.descriptors.get(fd)?.preopen_name()?;
        let fits = fill(buffer(memory, into, room)?, name.as_bytes()) == name.len();
        if fits { Ok(()) } else { Err(Errno::Nametoolong.into()) }
    }
    async fn fd_readdir(&mut self, memory: &mut Memory<'_>, fd: Fd, into: Bytes, room: Size, from: u64) -> Result<Size> {
        Ok(listing::read(&self.files, self.descriptors.get_mut(fd)?, buffer(memory, into, room)?, from)?.try_into()?)
    }
    async fn fd_renumber(&mut self, _: &mut Memory<'_>, from: Fd, to: Fd) -> Result<()> {
        self.descriptors.renumber(from, to)
    }
    async fn fd_seek(&mut self, _: &mut Memory<'_>, fd: Fd, offset: i64, whence: Whence) -> Result<u64> {
        self.descriptors.get_mut(fd)?.seek(offset, whence)
    }
    fn fd_tell(&mut self, _: &mut Memory, fd: Fd) -> Result<u64> {
        self.descriptors.get_mut(fd)?.seek(0, Whence::Cur)
    }

    async fn path_create_directory(&mut self, memory: &mut Memory<'_>, fd: Fd, path: Text) -> Result<()> {
        let path = self.path(memory, fd, path, MakeDirectory)?;
        self.files.with(|tree| tree.create_dir(&path, 0o777)).or_errno()
    }
    async fn path_filestat_get(
        &mut self, memory: &mut Memory<'_>, fd: Fd, lookup: Lookupflags, path: Text,
    ) -> Result<Filestat> {
        Ok(filestat(&self.files.stat(&self.path(memory, fd, path, Other)?, last_link(lookup)).or_errno()?))
    }
    async fn path_filestat_set_times(
        &mut self, memory: &mut Memory<'_>, fd: Fd, lookup: Lookupflags, path: Text,
        accessed: u64, modified: u64, flags: Fstflags,
    ) -> Result<()> {
        let times = new_times(accessed, modified, flags)?;
        self.files.set_times(&self.path(memory, fd, path, Other)?, last_link(lookup), times).or_errno()
    }
    async fn path_link(
        &mut self, memory: &mut Memory<'_>, fd: Fd, lookup: Lookupflags, path: Text, link_fd: Fd, link: Text,
    ) -> Result<()> {
        let (existing, link) = (self.path(memory, fd, path, Other)?, self.path(memory, link_fd, link, Other)?);
        self.files.hard_link(&existing, last_link(lookup), &link).or_errno()
    }
    async fn path_open(
        &mut self, memory: &mut Memory<'_>, fd: Fd, lookup: Lookupflags, path: Text,
        open: Oflags, rights: Rights, _: Rights, flags: Fdflags,
    ) -> Result<Fd> {
        let path = self.path(memory, fd, path, Open)?;
        self.descriptors.add(self.files.open(&path, open_bits(open, rights, flags), last_link(lookup)).or_errno()?)
    }
    async fn path_readlink(
        &mut self, memory: &mut Memory<'_>, fd: Fd, path: Text, into: Bytes, room: Size,
    ) -> Result<Size> {
        let path = self.path(memory, fd, path, Other)?;
        let target = self.files.with(|tree| tree.read_link(&path)).or_errno()?;
        Ok(fill(buffer(memory, into, room)?, target.as_os_str().as_encoded_bytes()).try_into()?)
    }
    async fn path_remove_directory(&mut self, memory: &mut Memory<'_>, fd: Fd, path: Text) -> Result<()> {
        let path = self.path(memory, fd, path, Other)?;
        self.files.with(|tree| tree.remove_dir(&path)).or_errno()
    }
    async fn path_rename(&mut self, memory: &mut Memory<'_>, fd: Fd, from: Text, to_fd: Fd, to: Text) -> Result<()> {
        let (from, to) = (self.path(memory, fd, from, Other)?, self.path(memory, to_fd, to, Other)?);
        self.files.with(|tree| tree.rename(&from, &to)).or_errno()
    }
    async fn path_symlink(&mut self, memory: &mut Memory<'_>, target: Text, fd: Fd, link: Text) -> Result<()> {
        self.files.symlink(&memory.as_cow_str(target)?, &self.path(memory, fd, link, Other)?).or_errno()
    }
    async fn path_unlink_file(&mut self, memory: &mut Memory<'_>, fd: Fd, path: Text) -> Result<()> {
        let path = self.path(memory, fd, path, Other)?;
        self.files.with(|tree| tree.remove_file(&path)).or_errno()
    }

    async fn poll_oneoff(
        &mut self, memory: &mut Memory<'_>, wanted: GuestPtr<Subscription>, into: GuestPtr<Event>, count: Size,
    ) -> Result<Size> {
        if !(1..=MAX_VECTORS).contains(&count) {
            return Err(Errno::Inval.into());
        }
        let wanted = wanted.as_array(count);
        let events = self.wait(&wanted.iter().map(|one| Ok(memory.read(one?)?)).collect::<Result<Vec<_>>>()?);
        let happened = events.len().try_into()?;
        (0..).zip(events).try_for_each(|(index, event)| memory.write(into.add(index)?, event))?;
        Ok(happened)
    }
    fn proc_exit(&mut self, _: &mut Memory, status: Exitcode) -> wasmtime::Error {
        I32Exit(status.cast_signed()).into()
    }
    fn proc_raise(&mut self, _: &mut Memory, _: Signal) -> Result<()> {
        Err(Errno::Notsup.into())
    }
    fn sched_yield(&mut self, _: &mut Memory) -> Result<()> {
        Ok(())
    }
    fn random_get(&mut self, memory: &mut Memory, into: Bytes, length: Size) -> Result<()> {
        getrandom::fill(buffer(memory, into, length)?).map_err(|_| Errno::Io.into())
    }

    fn sock_accept(&mut self, _: &mut Memory, fd: Fd, _: Fdflags) -> Result<Fd> {
        self.no_socket(fd)
    }
    fn sock_recv(&mut self, _: &mut Memory, fd: Fd, _: IovecArray, _: Riflags) -> Result<(Size, Roflags)> {
        self.no_socket(fd)
    }
    fn sock_send(&mut self, _: &mut Memory, fd: Fd, _: CiovecArray, _: Siflags) -> Result<Size> {
        self.no_socket(fd)
    }
    fn sock_shutdown(&mut self, _: &mut Memory, fd: Fd, _: Sdflags) -> Result<()> {
        self.no_socket(fd)
    }
}
