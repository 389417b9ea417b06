//! Finds the user's toolchains and shows them, less the credentials in their settings.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::{Reason, Right, holds};

use super::Planner;
use super::redact::Scrub;
use super::system::PROGRAMS;
use crate::scrub;
use crate::survey::{Survey, is_program};

/// Where toolchains usually are beneath home, apart from those in the list of tools.
#[rustfmt::skip]
const USUAL_PLACES: &[&str] = &[
    ".cabal/bin", ".dotnet", ".ghcup", ".jdks", ".julia/juliaup", ".juliaup", ".linuxbrew", ".local/bin", ".local/lib",
    ".local/pipx/venvs", ".local/share/pipx/venvs", ".local/share/virtualenvs", ".nix-profile", ".node-version", ".nvmrc",
    ".opam", ".pixi/bin", ".pixi/envs", ".python-version", ".ruby-version", ".rye/py", ".rye/self", ".rye/shims",
    ".rye/tools", ".tool-versions", ".virtualenvs",
];

/// Variables that name such a toolchain.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "ANDROID_HOME", "ANDROID_NDK_HOME", "ANDROID_SDK_ROOT", "CONDA_PREFIX", "CUDA_HOME", "DOTNET_ROOT", "FLUTTER_ROOT",
    "GOROOT", "GRADLE_HOME", "JAVA_HOME", "M2_HOME", "MAVEN_HOME", "VIRTUAL_ENV",
];

/// A directory of programs has one of these names if it is a part of a toolchain.
const PROGRAM_DIRECTORIES: &[&str] = &["bin", "sbin", "condabin", "shims"];

/// Any of these beside a directory of programs marks a toolchain. A name that ends in `*` is the start of one.
#[rustfmt::skip]
const MARKS: &[&str] = &[
    "Cellar", "bin/cache/dart-sdk", "boot/plexus-classworlds*", "conda-meta", "include/node", "lib/R",
    "lib/clang", "lib/dart2js*", "lib/erlang", "lib/gcc", "lib/googlecloudsdk", "lib/gradle-*", "lib/jvm.cfg",
    "lib/kotlin-compiler.jar", "lib/modules", "lib/node_modules", "lib/perl5", "lib/php", "lib/pypy*", "lib/python*",
    "lib/ruby", "lib/rustlib", "lib/swift", "libexec/gcc", "libexec/git-core", "nvvm", "pkg/tool", "pyvenv.cfg",
    "share/cmake*", "share/julia", "tools/image",
];

/// These mark a toolchain that is installed by cloning it, and so is no project though it has a `.git`.
const CLONED_MARKS: &[&str] = &["Cellar", "bin/cache/dart-sdk", "pkg/tool"];

/// These mark a version manager, if they lie beside its `shims`.
const MANAGER_MARKS: &[&str] = &["installs", "versions"];

/// Where a version manager keeps what it has installed.
#[rustfmt::skip]
const INSTALLATIONS: &[&str] = &[
    ".tools/*/*", "candidates/maven/*", "envs/*", "global/*",
    "installs/*/*", "node-versions/*/installation", "tools/image/node/*", "versions/*",
    "versions/*/envs/*", "versions/node/*",
];
/// Directories, by the ends of their paths, in which each entry is an installation.
const COLLECTIONS: &[&str] = &["envs", "venvs", "virtualenvs", ".virtualenvs", "uv/tools", "uv/python"];

/// The settings that an installation may hold.
const SETTINGS: &[(&str, Scrub)] = &[
    (".condarc", scrub::yaml),
    ("bin/activate", scrub::exports),
    ("bin/postactivate", scrub::exports),
    ("conda-meta/state", scrub::conda_state),
    ("etc/conda/activate.d/env_vars.sh", scrub::exports),
    (".git/config", scrub::git),
    (".npmrc", scrub::npm),
    ("condarc", scrub::yaml),
    ("conf/settings.xml", scrub::maven),
    ("config.toml", scrub::toml),
    ("etc/npmrc", scrub::npm),
    ("go.env", scrub::lines),
    ("node_modules/.modules.yaml", scrub::urls),
    ("pip.conf", scrub::ini),
    ("uv-receipt.toml", scrub::toml),
];

/// Finds what exists at `pattern` beneath a real directory. It lists each directory, so that one look tells of a change.
pub(super) fn matches(survey: &mut Survey, directory: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![directory.to_owned()], |directories, wanted| {
        let fits = |name: &[u8]| {
            wanted.strip_suffix('*').map_or(name == wanted.as_bytes(), |start| name.starts_with(start.as_bytes()))
        };
        let entries = directories.iter().flat_map(|directory| {
            let listing = survey.list(directory);
            Vec::from_iter(
                listing.iter().filter(|(name, _)| fits(name.as_bytes())).map(|(name, _)| directory.join(name)),
            )
        });
        entries.collect()
    })
}

impl Planner<'_> {
    pub(super) fn add_toolchains(&mut self) {
        let (machine, home) = (self.machine, self.home.clone());
        let mut shown = self.add_tool_homes();
        let named = VARIABLES.iter().filter_map(|name| machine.path(name)).map(Path::to_owned);
        let cargo = [self.cargo_home().join("env")];
        for place in USUAL_PLACES.iter().map(|name| home.join(name)).chain(cargo).chain(named) {
            shown.extend(self.show_toolchain(&place));
        }
        let listed = |name| {
            machine.variable(name).unwrap_or_default().split(':').map(Path::new).filter(|path| path.is_absolute())
        };
        for libraries in listed("LD_LIBRARY_PATH").chain(listed("LD_PRELOAD")) {
            self.show_directory(libraries);
        }
        for programs in listed("PATH").chain(machine.path("CONDA_EXE").and_then(Path::parent)) {
            self.add_programs(programs, &mut shown);
        }
        shown.extend(["/usr", "/usr/local"].map(PathBuf::from));
        shown.sort();
        shown.dedup();
        // Under `none` too, or a project that chose it would uncover these beneath the user's grants.
        self.redact_conda(&shown);
        shown.iter().for_each(|toolchain| self.redact_toolchain(toolchain));
    }

    /// Shows a place if the profile has tools, and gives its real path. It never shows all of home.
    pub(super) fn show_toolchain(&mut self, place: &Path) -> Option<PathBuf> {
        let resolved =
            self.follow(place).filter(|found| found.kind.is_some() && !self.project.is_home_or_above(&found.real))?;
        if self.uses_host_tools() {
            self.grant(&resolved, Rank::Implied, Right::Read, Reason::Toolchain);
        }
        Some(resolved.real)
    }

    /// Shows a directory of programs or libraries. It may be another project, whose secrets stay hidden.
    fn show_directory(&mut self, place: &Path) -> Option<PathBuf> {
        let real = self.show_toolchain(place)?;
        let is_system = PROGRAMS.iter().any(|system| holds(Path::new(system), &real));
        if !is_system && !holds(self.project.path(), &real) && !self.is_granted_by_name(&real) {
            for private in matches(self.survey, &real, ".env*") {
                self.claims.hide(&private, Rank::Implied, Reason::Credentials);
            }
        }
        Some(real)
    }

    /// Shows a directory of programs, with its toolchain or else with what its links lead to.
    fn add_programs(&mut self, programs: &Path, shown: &mut Vec<PathBuf>) {
        let Some(real) = self.show_directory(programs) else { return };
        // A distribution's programs lead only to the system's own places.
        let is_local = holds(Path::new("/usr/local"), &real);
        if !is_local && PROGRAMS.iter().any(|system| holds(Path::new(system), &real)) {
            return;
        }
        self.add_toolchain_around(&real, shown);
        // Most links stay within what is shown. Those are not remembered, which would cost a look at each in every call.
        let mut scratch = Survey::new();
        for (name, _) in self.survey.list(&real).iter().filter(|(_, entry)| entry.is_link) {
            let link = real.join(name);
            let target = scratch.resolve(&link);
            let is_shown = |path: &PathBuf| {
                let places = shown.iter().map(PathBuf::as_path).chain(PROGRAMS.iter().map(Path::new));
                places.chain([&*real]).any(|place| holds(place, path))
            };
            if !target.links.iter().chain([&target.real]).all(is_shown) && is_program(&target.real) {
                self.add_linked_program(&link, shown);
            }
        }
    }

    fn add_linked_program(&mut self, link: &Path, shown: &mut Vec<PathBuf>) {
        let Some(program) = self.show_toolchain(link) else { return };
        // A package's program needs the package, and those that it depends on.
        match program.ancestors().filter(|place| place.ends_with("node_modules")).last() {
            Some(packages) => shown.extend(self.show_toolchain(packages)),
            None => self.add_toolchain_around(program.parent().unwrap_or(&program), shown),
        }
    }

    fn add_toolchain_around(&mut self, programs: &Path, shown: &mut Vec<PathBuf>) {
        let is_part = PROGRAM_DIRECTORIES.iter().any(|name| programs.ends_with(name));
        let Some(top) = programs.parent().filter(|_| is_part) else { return };
        // Listing the project would make each new file in it a reason to plan again.
        if holds(top, self.project.path()) && !self.project.is_home_or_above(top) {
            return;
        }
        let of_manager = MANAGER_MARKS.iter().filter(|_| programs.ends_with("shims"));
        let marks = Vec::from_iter(MARKS.iter().chain(of_manager).flat_map(|mark| matches(self.survey, top, mark)));
        let is_cloned = |mark: &PathBuf| CLONED_MARKS.iter().chain(MANAGER_MARKS).any(|name| mark.ends_with(name));
        // People install into home and into a project too. The rest of such a place is no part of the toolchain.
        let has_more = self.project.is_home_or_above(top)
            || top == self.home.join(".local")
            || !matches(self.survey, top, ".env*").is_empty()
            || (self.survey.kind(&top.join(".git")).is_some() && !marks.iter().any(is_cloned));
        let is_conda = |planner: &mut Self| !marks.is_empty() && !matches(planner.survey, top, "condabin").is_empty();
        if has_more {
            let is_library = |mark: &&PathBuf| holds(&top.join("lib"), mark) || mark.ends_with("pyvenv.cfg");
            shown.extend(marks.iter().filter(is_library).filter_map(|mark| self.show_toolchain(mark)));
        } else if marks.iter().any(|mark| MANAGER_MARKS.iter().any(|name| mark.ends_with(name))) || is_conda(self) {
            shown.extend(self.add_installation(top));
        } else if !marks.is_empty() {
            shown.extend(self.show_toolchain(top));
        }
    }

    fn redact_toolchain(&mut self, toolchain: &Path) {
        if holds(toolchain, self.project.path()) && self.is_writable_here(toolchain) {
            return;
        }
        let is_collection = COLLECTIONS.iter().any(|end| toolchain.ends_with(end));
        let of_pnpm = toolchain.ends_with("pnpm/dlx").then_some(&"*/*");
        let patterns = INSTALLATIONS.iter().chain(is_collection.then_some(&"*")).chain(of_pnpm);
        let installations = Vec::from_iter(patterns.flat_map(|pattern| matches(self.survey, toolchain, pattern)));
        for installation in installations.iter().map(PathBuf::as_path).chain([toolchain]) {
            for (name, scrub) in SETTINGS {
                for file in matches(self.survey, installation, name) {
                    self.redact(&file, *scrub);
                }
            }
        }
    }
}
