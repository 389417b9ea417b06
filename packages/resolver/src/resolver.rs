use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oxc_resolver::{PathUtil, ResolveError as OxcError, ResolveOptions, ResolverGeneric, TsconfigDiscovery};
use run_code_files::FileSystem;
use serde::Deserialize;

use crate::probe::{Probe, Refusal};
use crate::scope::Scopes;
use crate::specifier::{is_path, package_name};
use crate::{Invalid, PackageScope, ResolveError};

const READABLE: u32 = rustix::fs::Access::READ_OK.bits();

type Oxc = ResolverGeneric<Probe>;

/// Chooses between the conditions of an `exports` or `imports` map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Require,
    Import,
}

#[derive(Debug, Deserialize)]
pub struct Request {
    pub specifier: String,
    /// The absolute path of the file that asks. It need not exist.
    pub importer: PathBuf,
    pub kind: Kind,
    /// Tried in order on a path that names no file, for `import` too.
    pub extensions: Vec<String>,
    /// Where to look for packages, in place of each `node_modules` above the importer.
    pub roots: Option<Vec<String>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Resolved {
    /// A path with no symlink in it.
    File(PathBuf),
    /// `node:NAME`, which an `imports` map may lead to.
    Builtin(String),
}

#[derive(PartialEq, Eq, Hash)]
struct Options {
    kind: Kind,
    extensions: Vec<String>,
    roots: Option<Vec<String>>,
}

/// Node's resolution, with TypeScript's extensions and tsconfig `paths`.
pub struct Resolver {
    files: Arc<dyn FileSystem>,
    probe: Probe,
    /// Holds the cache that all of `configured` share.
    base: Oxc,
    configured: HashMap<Options, Arc<Oxc>>,
    scopes: Scopes,
    /// Whether nothing has been looked up since `forget`.
    is_fresh: bool,
}

impl Resolver {
    pub fn new(files: Arc<dyn FileSystem>) -> Self {
        let probe = Probe::over(files.clone());
        let base = Oxc::new_with_file_system(probe.clone(), shared_options());
        Self { files, probe, base, configured: HashMap::new(), scopes: Scopes::default(), is_fresh: true }
    }

    /// Drops all that is known about the files.
    pub fn forget(&mut self) {
        if !self.is_fresh {
            self.base.clear_cache();
            self.probe.take_refusals();
        }
        self.scopes = Scopes::default();
        self.is_fresh = true;
    }

    /// Finds the `tsconfig.json` that governs a file. One that cannot be loaded counts as none.
    pub fn tsconfig(&mut self, file: &Path) -> Option<Arc<oxc_resolver::TsConfig>> {
        self.is_fresh = false;
        self.base.find_tsconfig(file).ok()?
    }

    pub fn package_scope(&mut self, file: &Path) -> Option<PackageScope> {
        self.scopes.find(&*self.files, file)
    }

    /// # Errors
    /// An error never rests on what was seen before this call.
    pub fn resolve(&mut self, request: &Request) -> Result<Resolved, ResolveError> {
        let oxc = self.configured_for(request);
        let mut outcome = attempt(&oxc, request);
        if outcome.is_err() && !self.is_fresh {
            self.forget();
            outcome = attempt(&oxc, request);
        }
        self.is_fresh = false;
        outcome.map_err(|error| match error {
            OxcError::NotFound(_) | OxcError::ExtensionAlias(..) | OxcError::IOError(_) => {
                self.explain_miss(&oxc, request)
            }
            other => Invalid::from_oxc(other, &request.specifier).into(),
        })
    }

    fn configured_for(&mut self, request: &Request) -> Arc<Oxc> {
        let options =
            Options { kind: request.kind, extensions: request.extensions.clone(), roots: request.roots.clone() };
        let configure = |options: &Options| Arc::new(self.base.clone_with_options(options.for_oxc()));
        self.configured.entry(options).or_insert_with_key(configure).clone()
    }

    fn explain_miss(&self, oxc: &Oxc, request: &Request) -> ResolveError {
        let Request { specifier, importer, .. } = request;
        let is_withheld = |Refusal { path, .. }: &Refusal| {
            is_candidate(path, request) && (is_path(specifier) || self.is_in_sight(path))
        };
        let mut refusals = self.probe.take_refusals().into_iter();
        if let Some(Refusal { path, denial }) = refusals.find(is_withheld) {
            return ResolveError::Denied { denial, path };
        }
        if is_path(specifier) {
            return ResolveError::Missing { absent_package: None, hint: None };
        }
        let directory = directory_of(importer);
        let is_installed = |name: &str| {
            (directory.ancestors()).any(|above| self.files.stat(&above.join("node_modules").join(name)).is_ok())
        };
        let absent_package = package_name(specifier).filter(|name| !is_installed(name)).map(String::from);
        let hint = if oxc.resolve(directory, &format!("./{specifier}")).is_ok() {
            Some(format!(r#"Did you mean "./{specifier}"?"#))
        } else {
            // With a broken tsconfig, an alias looks like a package.
            let unusable = oxc.find_tsconfig(importer).err().filter(|_| absent_package.is_none());
            unusable.map(|error| format!("The paths of tsconfig.json were not used: {error}"))
        };
        ResolveError::Missing { absent_package, hint }
    }

    /// The search for a package passes through hidden directories on its way up. That tells nothing:
    /// an optional dependency must be reported as missing, not as denied.
    fn is_in_sight(&self, candidate: &Path) -> bool {
        let Some(modules) = candidate.ancestors().find(|above| above.ends_with("node_modules")) else { return true };
        self.files.stat(modules).is_ok() || self.files.access(directory_of(modules), READABLE).is_ok()
    }
}

fn directory_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn attempt(oxc: &Oxc, request: &Request) -> Result<Resolved, OxcError> {
    let Request { specifier, importer, .. } = request;
    let directory = directory_of(importer);
    let as_node = || oxc.resolve(directory, specifier);
    let as_typescript = || oxc.resolve_file(importer, specifier);
    let is_typescript =
        importer.extension().is_some_and(|ending| ["ts", "tsx", "mts", "cts"].iter().any(|ts| ending == *ts));
    let outcome = match specifier.rsplit_once('/') {
        // oxc_resolver would take a `?` in a directory's name for the start of a query.
        Some((parent, name)) if is_path(specifier) && parent.contains('?') => {
            oxc.resolve(directory.normalize_with(parent), &format!("./{name}"))
        }
        _ if is_path(specifier) => as_node(),
        // A tsconfig that cannot be loaded must not keep packages from loading.
        _ if is_typescript => as_typescript().or_else(|_| as_node()),
        _ => as_node().or_else(|error| as_typescript().map_err(|_| error)),
    };
    match outcome {
        Ok(found) => Ok(Resolved::File(found.into_path_buf())),
        Err(OxcError::Builtin { resolved, .. }) => Ok(Resolved::Builtin(resolved)),
        Err(error) => Err(error),
    }
}

/// Whether the module might have been at `path`, which was not merely passed on the way.
fn is_candidate(path: &Path, request: &Request) -> bool {
    let path = path.to_string_lossy();
    if is_path(&request.specifier) {
        return path
            .starts_with(&*directory_of(&request.importer).normalize_with(&request.specifier).to_string_lossy());
    }
    package_name(&request.specifier).is_some_and(|name| format!("{path}/").contains(&format!("/node_modules/{name}/")))
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

fn shared_options() -> ResolveOptions {
    ResolveOptions {
        tsconfig: Some(TsconfigDiscovery::Auto),
        builtin_modules: true,
        // It would be read from the worker's environment, and not the run's.
        node_path: false,
        extension_alias: vec![
            (".js".into(), strings(&[".js", ".ts", ".tsx", ".jsx"])),
            (".jsx".into(), strings(&[".jsx", ".tsx"])),
            (".mjs".into(), strings(&[".mjs", ".mts"])),
            (".cjs".into(), strings(&[".cjs", ".cts"])),
        ],
        ..ResolveOptions::default()
    }
}

impl Options {
    fn for_oxc(&self) -> ResolveOptions {
        let kind = match self.kind {
            Kind::Require => "require",
            Kind::Import => "import",
        };
        ResolveOptions {
            // Without "node-addons", a package that has a portable build offers that.
            condition_names: strings(&["node", kind, "module-sync"]),
            // Snippets choose these, and oxc_resolver asserts the dot.
            extensions: self.extensions.iter().filter(|ending| ending.starts_with('.')).cloned().collect(),
            modules: self.roots.clone().unwrap_or_else(|| strings(&["node_modules"])),
            ..shared_options()
        }
    }
}
