//! The ops behind `node:fs`. Each acts through the run's [`FileSystem`], which asks the policy.
//!
//! None throws, since code probes for files by failing, and an exception is slow: a failure is a
//! negative number (see [`status`]). `shims/node/fs/ops.ts` has the other side.

mod contents;
mod descriptors;
mod entries;
mod metadata;
mod standard;
mod status;
mod table;
mod values;
mod watch;

use std::sync::Arc;

use deno_core::OpState;
use run_code_files::FileSystem;

pub use table::OpenFiles;

fn files(state: &OpState) -> &dyn FileSystem {
    state.borrow::<Arc<dyn FileSystem>>().as_ref()
}

deno_core::extension!(
    fs,
    ops = [
        contents::op_fs_read_file,
        contents::op_fs_write_file,
        descriptors::op_fs_close,
        descriptors::op_fs_open,
        descriptors::op_fs_read,
        descriptors::op_fs_sync,
        descriptors::op_fs_truncate,
        descriptors::op_fs_varying_flags,
        descriptors::op_fs_waitable,
        descriptors::op_fs_write,
        entries::op_fs_chdir,
        entries::op_fs_copy_file,
        entries::op_fs_link,
        entries::op_fs_mkdir,
        entries::op_fs_mkdir_all,
        entries::op_fs_mkdtemp,
        entries::op_fs_readdir,
        entries::op_fs_readlink,
        entries::op_fs_realpath,
        entries::op_fs_remove_tree,
        entries::op_fs_rename,
        entries::op_fs_rmdir,
        entries::op_fs_symlink,
        entries::op_fs_unlink,
        metadata::op_fs_access,
        metadata::op_fs_chmod,
        metadata::op_fs_chown,
        metadata::op_fs_stat,
        metadata::op_fs_statfs,
        metadata::op_fs_utimes,
        status::op_fs_denial,
        watch::op_fs_changes,
        watch::op_fs_unwatch,
        watch::op_fs_watch,
        watch::op_fs_watch_waitable,
    ],
    state = |state| {
        state.put(OpenFiles::default());
        state.put(status::LastDenial::default());
        state.put(watch::SharedWatcher::default());
    },
);
