//! Finds the file that `require` or `import` means, through a run's [`FileSystem`].
//!
//! [`FileSystem`]: run_code_files::FileSystem

mod error;

mod probe;
mod resolver;
mod scope;
mod specifier;

pub use error::{Invalid, ResolveError};
pub use resolver::{Kind, Request, Resolved, Resolver};
pub use scope::{PackageScope, PackageType};
pub use specifier::package_name;
