//! `wasi:filesystem`. Each call blocks the program's thread, though wasmtime-wasi declares most async.

use std::path::PathBuf;
use std::vec;

use run_code_files::{DirEntry, FileError, Metadata};
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::Guest;
use super::convert::{self, OrCode, descriptor_type, error_code, identity, last_link, new_time, open_bits};
use super::streams::{MAX_CHUNK_BYTES, Reader, Writer};
use crate::files::Intent::{self, MakeDirectory, Open, Other};
use crate::files::{Directory, File, Node};

// The bindings name wasmtime-wasi's types, but a resource is only a number, and the table holds ours under it.
type Handle = Resource<types::Descriptor>;
type ListingHandle = Resource<types::DirectoryEntryStream>;

struct Listing(vec::IntoIter<DirEntry>);

fn retyped<From: 'static, To: 'static>(resource: &Resource<From>) -> Resource<To> {
    Resource::new_own(resource.rep())
}

impl Guest {
    fn node(&self, handle: &Handle) -> FsResult<&Node> {
        Ok(self.table.get(&retyped(handle))?)
    }

    fn file(&self, handle: &Handle) -> FsResult<File> {
        match self.node(handle)? {
            Node::File(file) => Ok(file.clone()),
            Node::Directory(_) => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    fn writable_file(&self, handle: &Handle) -> FsResult<File> {
        Ok(Some(self.file(handle)?).filter(File::is_writable).ok_or(ErrorCode::BadDescriptor)?)
    }

    fn directory(&self, handle: &Handle) -> FsResult<&Directory> {
        match self.node(handle)? {
            Node::Directory(directory) => Ok(directory),
            Node::File(_) => Err(ErrorCode::NotDirectory.into()),
        }
    }

    fn path(&self, handle: &Handle, path: &str, intent: Intent) -> FsResult<PathBuf> {
        self.files.resolve(self.directory(handle)?, path, intent).or_code()
    }

    fn metadata(&self, handle: &Handle) -> FsResult<Metadata> {
        self.files.stat_node(self.node(handle)?).or_code()
    }
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> Result<Vec<(Handle, String)>> {
        let add = |(name, directory): &(String, Directory)| {
            Ok((retyped(&self.table.push(Node::Directory(directory.clone()))?), name.clone()))
        };
        self.preopens.iter().map(add).collect()
    }
}

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref::<FileError>().map(error_code))
    }
}

impl types::HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(&mut self, handle: ListingHandle) -> FsResult<Option<DirectoryEntry>> {
        let Listing(entries) = self.table.get_mut(&retyped(&handle))?;
        let Some(DirEntry { name, kind }) = entries.next() else { return Ok(None) };
        let name = name.into_string().map_err(|_| ErrorCode::IllegalByteSequence)?;
        Ok(Some(DirectoryEntry { type_: descriptor_type(kind), name }))
    }

    fn drop(&mut self, handle: ListingHandle) -> Result<()> {
        Ok(self.table.delete::<Listing>(retyped(&handle)).map(drop)?)
    }
}

// One call to a line or two reads as the table that it is.
#[rustfmt::skip]
impl types::HostDescriptor for Guest {
    fn read_via_stream(&mut self, handle: Handle, position: u64) -> FsResult<Resource<DynInputStream>> {
        let file = Some(self.file(&handle)?).filter(|file| file.flags.reads()).ok_or(ErrorCode::BadDescriptor)?;
        self.add_reader(Reader::File { file, position }).map_err(FsError::trap)
    }
    fn write_via_stream(&mut self, handle: Handle, position: u64) -> FsResult<Resource<DynOutputStream>> {
        let file = self.writable_file(&handle)?;
        self.add_writer(Writer::File { file, position }).map_err(FsError::trap)
    }
    fn append_via_stream(&mut self, handle: Handle) -> FsResult<Resource<DynOutputStream>> {
        let file = self.files.with_appending(&self.writable_file(&handle)?, true).or_code()?;
        self.add_writer(Writer::File { file, position: 0 }).map_err(FsError::trap)
    }
    async fn read(&mut self, handle: Handle, length: u64, position: u64) -> FsResult<(Vec<u8>, bool)> {
        let mut buffer = vec![0; length.min(MAX_CHUNK_BYTES as u64) as usize];
        let count = self.file(&handle)?.read(&mut buffer, position).or_code()?;
        buffer.truncate(count);
        Ok((buffer, count == 0 && length > 0))
    }
    async fn write(&mut self, handle: Handle, bytes: Vec<u8>, position: u64) -> FsResult<u64> {
        Ok(self.file(&handle)?.write(&bytes, position).or_code()? as u64)
    }
    async fn advise(&mut self, handle: Handle, _: u64, _: u64, _: Advice) -> FsResult<()> {
        self.file(&handle).map(drop)
    }
    async fn sync(&mut self, handle: Handle) -> FsResult<()> {
        self.files.sync(self.node(&handle)?, false).or_code()
    }
    async fn sync_data(&mut self, handle: Handle) -> FsResult<()> {
        self.files.sync(self.node(&handle)?, true).or_code()
    }
    async fn get_flags(&mut self, handle: Handle) -> FsResult<DescriptorFlags> {
        Ok(match self.node(&handle)? {
            Node::Directory(_) => DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
            Node::File(file) => convert::flags(file),
        })
    }
    async fn get_type(&mut self, handle: Handle) -> FsResult<DescriptorType> {
        Ok(match self.node(&handle)? {
            Node::Directory(_) => DescriptorType::Directory,
            Node::File(file) => descriptor_type(file.kind),
        })
    }
    async fn set_size(&mut self, handle: Handle, size: u64) -> FsResult<()> {
        self.file(&handle)?.handle().set_len(size).or_code()
    }
    async fn set_times(&mut self, handle: Handle, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
        self.files.set_node_times(self.node(&handle)?, [accessed, modified].map(new_time)).or_code()
    }
    async fn stat(&mut self, handle: Handle) -> FsResult<DescriptorStat> {
        self.metadata(&handle).map(convert::stat)
    }
    async fn metadata_hash(&mut self, handle: Handle) -> FsResult<MetadataHashValue> {
        self.metadata(&handle).map(identity)
    }
    async fn is_same_object(&mut self, one: Handle, other: Handle) -> Result<bool> {
        let [one, other] = [one, other].map(|handle| self.metadata(&handle).ok().map(|file| (file.device, file.inode)));
        Ok(one.is_some() && one == other)
    }
    async fn read_directory(&mut self, handle: Handle) -> FsResult<ListingHandle> {
        let directory = self.directory(&handle)?.path();
        let mut entries = self.files.list(directory).or_code()?;
        // wasi-libc asks about each entry, and ends the listing at one that it is refused.
        entries.retain(|entry| self.files.may_inspect(&directory.join(&entry.name)));
        Ok(retyped(&self.table.push(Listing(entries.into_iter()))?))
    }
    fn drop(&mut self, handle: Handle) -> Result<()> {
        Ok(self.table.delete::<Node>(retyped(&handle)).map(drop)?)
    }

    async fn open_at(
        &mut self, handle: Handle, lookup: PathFlags, path: String, open: OpenFlags, flags: DescriptorFlags,
    ) -> FsResult<Handle> {
        let path = self.path(&handle, &path, Open)?;
        let node = self.files.open(&path, open_bits(open, flags), last_link(lookup)).or_code()?;
        Ok(retyped(&self.table.push(node)?))
    }
    async fn stat_at(&mut self, handle: Handle, lookup: PathFlags, path: String) -> FsResult<DescriptorStat> {
        self.files.stat(&self.path(&handle, &path, Other)?, last_link(lookup)).or_code().map(convert::stat)
    }
    async fn metadata_hash_at(&mut self, handle: Handle, lookup: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        self.files.stat(&self.path(&handle, &path, Other)?, last_link(lookup)).or_code().map(identity)
    }
    async fn set_times_at(
        &mut self, handle: Handle, lookup: PathFlags, path: String, accessed: NewTimestamp, modified: NewTimestamp,
    ) -> FsResult<()> {
        let times = [accessed, modified].map(new_time);
        self.files.set_times(&self.path(&handle, &path, Other)?, last_link(lookup), times).or_code()
    }
    async fn create_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        let path = self.path(&handle, &path, MakeDirectory)?;
        self.files.with(|tree| tree.create_dir(&path, 0o777)).or_code()
    }
    async fn link_at(
        &mut self, handle: Handle, lookup: PathFlags, path: String, link_handle: Handle, link: String,
    ) -> FsResult<()> {
        let (existing, link) = (self.path(&handle, &path, Other)?, self.path(&link_handle, &link, Other)?);
        self.files.hard_link(&existing, last_link(lookup), &link).or_code()
    }
    async fn readlink_at(&mut self, handle: Handle, path: String) -> FsResult<String> {
        let path = self.path(&handle, &path, Other)?;
        let target = self.files.with(|tree| tree.read_link(&path)).or_code()?;
        Ok(target.into_os_string().into_string().map_err(|_| ErrorCode::IllegalByteSequence)?)
    }
    async fn remove_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        let path = self.path(&handle, &path, Other)?;
        self.files.with(|tree| tree.remove_dir(&path)).or_code()
    }
    async fn rename_at(&mut self, handle: Handle, from: String, to_handle: Handle, to: String) -> FsResult<()> {
        let (from, to) = (self.path(&handle, &from, Other)?, self.path(&to_handle, &to, Other)?);
        self.files.with(|tree| tree.rename(&from, &to)).or_code()
    }
    async fn symlink_at(&mut self, handle: Handle, target: String, link: String) -> FsResult<()> {
        self.files.symlink(&target, &self.path(&handle, &link, Other)?).or_code()
    }
    async fn unlink_file_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        let path = self.path(&handle, &path, Other)?;
        self.files.with(|tree| tree.remove_file(&path)).or_code()
    }
}
