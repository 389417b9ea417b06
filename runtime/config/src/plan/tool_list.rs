//! The everyday tools, one entry each: where they keep their settings, their caches and what they install.
//!
//! A place starts with `~`, or with `$NAME` for a variable or a key of the tool's settings. `~/.cache`, `~/.config`,
//! `~/.local/share` and `~/.local/state` move with their XDG variables. A place that starts with `/` is for root alone.
//!
//! A run sees the host's downloads, but not its build caches or logs, which tell of other projects.

use super::redact::Scrub;
use crate::scrub;

pub struct Tool {
    /// The commands that read its settings.
    pub programs: &'static [&'static str],
    /// Each file of settings, and the variable that can send the tool to a copy.
    pub settings: &'static [(&'static str, Scrub, Option<&'static str>)],
    /// Settings that stay hidden, since they are code or logins.
    pub hidden: &'static [&'static str],
    pub homes: &'static [Home],
    /// Where it keeps installed programs. Each that exists is shown, less its credentials, and gets a private layer if there are mounts.
    pub installations: &'static [&'static str],
}

/// A directory in which a tool writes. A run gets a private one.
pub struct Home {
    /// The first that has a value is the tool's choice.
    pub places: &'static [&'static str],
    /// The private directory's name in the project's cache.
    pub private: &'static str,
    /// The parts in which a run also finds the host's files. A name that ends in `*` is the start of one.
    pub shared: &'static [&'static str],
    pub detour: Detour,
}

/// How a tool is led to its private directory, where no mount can put that in place.
#[derive(Clone, Copy)]
pub enum Detour {
    /// By this variable, which a run always has. The broker copies the host's files there.
    Variable(&'static str),
    /// By the broker, so that the tool can go on naming the host's path.
    /// The variable serves where there is no broker.
    Redirect(Option<&'static str>),
    /// Not at all if the host has the directory, whose programs are too large to copy. Otherwise by this variable.
    HostOr(&'static str),
    /// The same, but with none of the host's files.
    Empty(&'static str),
    /// With none of the host's files, by a variable that is not set otherwise, since it replaces a list of places.
    EmptyInstead(&'static str),
}

use Detour::{Empty, EmptyInstead, HostOr, Redirect, Variable};

const WHOLE: &[&str] = &[""];
const NOTHING: Tool = Tool { programs: &[], settings: &[], hidden: &[], homes: &[], installations: &[] };

const fn home(
    places: &'static [&'static str],
    private: &'static str,
    shared: &'static [&'static str],
    detour: Detour,
) -> Home {
    Home { places, private, shared, detour }
}

/// pnpm's store, if the user has moved it out of pnpm's home.
pub const PNPM_STORE: Home = home(
    &["$pnpm_config_store_dir", "$npm_config_store_dir", "$storeDir", "$store-dir"],
    "pnpm",
    WHOLE,
    Redirect(None),
);

/// Makes the entry of a tool that only has installed programs, as a version manager does.
const fn installed(installations: &'static [&'static str]) -> Tool {
    Tool { installations, ..NOTHING }
}

#[rustfmt::skip]
pub const TOOLS: &[Tool] = &[
    // Any tool that follows the XDG convention
    Tool { homes: &[home(&["~/.cache"], "xdg", &[], Variable("XDG_CACHE_HOME"))], ..NOTHING },
    // Bun looks into its cache from an open directory, which the broker does not see.
    Tool {
        programs: &["bun"],
        settings: &[("~/.bunfig.toml", scrub::toml, None), ("~/.config/.bunfig.toml", scrub::toml, None)],
        homes: &[home(
            &["$BUN_INSTALL_CACHE_DIR", "$BUN_INSTALL/install/cache", "$XDG_CACHE_HOME/.bun/install/cache", "~/.bun/install/cache"],
            "bun", WHOLE, Empty("BUN_INSTALL_CACHE_DIR"),
        )],
        installations: &["~/.bun/bin", "~/.bun/install/global"],
        ..NOTHING
    },
    Tool {
        programs: &["bundle", "bundler", "gem"],
        settings: &[("~/.bundle/config", scrub::bundler, Some("BUNDLE_USER_CONFIG")), ("~/.gemrc", scrub::yaml, Some("GEMRC")), ("~/.config/gem/gemrc", scrub::yaml, None)],
        homes: &[
            home(&["$BUNDLE_USER_CACHE", "$BUNDLE_USER_HOME/cache", "~/.bundle/cache"], "bundler", &[], Empty("BUNDLE_USER_CACHE")),
            home(&["~/.local/share/gem/ruby"], "gems", WHOLE, Redirect(None)),
        ],
        installations: &["$GEM_HOME", "~/.gem/ruby"],
        ..NOTHING
    },
    // Cargo, whose settings `tools.rs` finds
    Tool {
        homes: &[home(&["$CARGO_HOME", "~/.cargo"], "cargo", &["git", "registry"], Variable("CARGO_HOME"))],
        installations: &["$CARGO_HOME/bin", "~/.cargo/bin", "$RUSTUP_HOME", "~/.rustup"],
        ..NOTHING
    },
    Tool { homes: &[home(&["$CCACHE_DIR"], "ccache", &[], Empty("CCACHE_DIR"))], ..NOTHING },
    // Chromium can crash if it has no place for crash reports.
    Tool { homes: &[home(&[], "chromium", &[], Empty("CHROME_CONFIG_HOME"))], ..NOTHING },
    // conda lists its cache, so the broker would have to copy all of it.
    Tool {
        programs: &["conda", "mamba", "micromamba"],
        settings: &[
            ("~/.condarc", scrub::yaml, Some("CONDARC")), ("~/.conda/.condarc", scrub::yaml, None),
            ("~/.config/conda/.condarc", scrub::yaml, None), ("~/.mambarc", scrub::yaml, Some("MAMBARC")),
        ],
        homes: &[home(&["~/.conda"], "conda-home", &[], Redirect(None)), home(&["$CONDA_PKGS_DIRS", "~/.conda/pkgs"], "conda", WHOLE, EmptyInstead("CONDA_PKGS_DIRS"))],
        installations: &["$MAMBA_ROOT_PREFIX", "~/.conda/envs", "~/.local/share/mamba", "~/anaconda3", "~/mambaforge", "~/micromamba", "~/miniconda3", "~/miniforge3"],
        ..NOTHING
    },
    Tool { homes: &[home(&["$COREPACK_HOME", "~/.cache/node/corepack"], "corepack", WHOLE, Variable("COREPACK_HOME"))], ..NOTHING },
    Tool { homes: &[home(&["$CYPRESS_CACHE_FOLDER", "~/.cache/Cypress"], "cypress", WHOLE, HostOr("CYPRESS_CACHE_FOLDER"))], ..NOTHING },
    // The rest of Deno's directory has what other programs have stored.
    Tool {
        homes: &[home(&["$DENO_DIR", "~/.cache/deno"], "deno", &["npm", "remote"], Variable("DENO_DIR"))],
        installations: &["~/.deno/bin"],
        ..NOTHING
    },
    Tool {
        programs: &["go"],
        settings: &[("~/.config/go/env", scrub::lines, Some("GOENV"))],
        homes: &[
            home(&["$GOMODCACHE", "$GOPATH/pkg/mod", "~/go/pkg/mod"], "go-modules", WHOLE, Variable("GOMODCACHE")),
            home(&["$GOPATH/pkg/sumdb", "~/go/pkg/sumdb"], "go", &[], Redirect(Some("GOPATH"))),
            home(&["$GOBIN", "$GOPATH/bin", "~/go/bin"], "go-bin", WHOLE, Redirect(None)),
            home(&["$GOCACHE", "~/.cache/go-build"], "go-build", &[], Empty("GOCACHE")),
            home(&["~/.config/go/telemetry"], "go-telemetry", &[], Redirect(None)),
        ],
        ..NOTHING
    },
    Tool {
        programs: &["gradle", "gradlew"],
        settings: &[("$GRADLE_USER_HOME/gradle.properties", scrub::lines, None), ("~/.gradle/gradle.properties", scrub::lines, None)],
        hidden: &["~/.gradle/init.d", "~/.gradle/init.gradle", "~/.gradle/init.gradle.kts"],
        homes: &[home(&["$GRADLE_USER_HOME", "~/.gradle"], "gradle", &["caches/modules-*", "jdks", "wrapper"], Variable("GRADLE_USER_HOME"))],
        ..NOTHING
    },
    Tool {
        programs: &["mvn", "mvnw"],
        settings: &[("~/.m2/settings.xml", scrub::maven, None), ("~/.m2/toolchains.xml", scrub::maven, None)],
        homes: &[
            home(&["$localRepository", "~/.m2/repository"], "maven", WHOLE, Redirect(None)),
            home(&["$MAVEN_USER_HOME/wrapper", "~/.m2/wrapper"], "maven-wrapper", WHOLE, Redirect(Some("MAVEN_USER_HOME"))),
        ],
        ..NOTHING
    },
    Tool {
        programs: &["mise"],
        settings: &[("~/.config/mise/config.toml", scrub::toml, Some("MISE_GLOBAL_CONFIG_FILE"))],
        homes: &[home(&["$MISE_STATE_DIR", "~/.local/state/mise"], "mise", WHOLE, Variable("MISE_STATE_DIR"))],
        installations: &["$MISE_DATA_DIR", "~/.local/share/mise"],
        ..NOTHING
    },
    Tool { homes: &[home(&["~/.cache/node-gyp"], "node-gyp", WHOLE, Redirect(None))], ..NOTHING },
    Tool {
        programs: &["npm", "npx", "pnpm", "yarn"],
        settings: &[("~/.npmrc", scrub::npm, None)],
        homes: &[home(&["$npm_config_cache", "$NPM_CONFIG_CACHE", "$cache", "~/.npm"], "npm", &["_cacache"], Variable("npm_config_cache"))],
        installations: &["~/.npm-global/bin", "~/.npm-global/lib"],
        ..NOTHING
    },
    Tool {
        programs: &["pip", "pip3"],
        settings: &[("~/.pip/pip.conf", scrub::ini, Some("PIP_CONFIG_FILE")), ("~/.config/pip/pip.conf", scrub::ini, Some("PIP_CONFIG_FILE"))],
        homes: &[home(&["$PIP_CACHE_DIR", "$cache-dir", "~/.cache/pip"], "pip", WHOLE, Variable("PIP_CACHE_DIR"))],
        ..NOTHING
    },
    // Beside Playwright's browsers lie the profiles of its MCP server, with their cookies.
    Tool {
        homes: &[home(
            &["$PLAYWRIGHT_BROWSERS_PATH", "~/.cache/ms-playwright"],
            "playwright", &["chromium*", "ffmpeg*", "firefox*", "webkit*"], HostOr("PLAYWRIGHT_BROWSERS_PATH"),
        )],
        ..NOTHING
    },
    // pnpm writes its store's path in `node_modules`, and refuses to work with another.
    Tool {
        programs: &["pnpm"],
        settings: &[("~/.config/pnpm/rc", scrub::npm, None), ("~/.config/pnpm/config.yaml", scrub::yaml, None), ("~/.npmrc", scrub::npm, None)],
        homes: &[
            home(&["$PNPM_HOME", "~/.local/share/pnpm"], "pnpm-home", WHOLE, Redirect(Some("PNPM_HOME"))),
            home(&["$PNPM_HOME/store", "~/.local/share/pnpm/store"], "pnpm-store", WHOLE, Redirect(None)),
            PNPM_STORE,
            home(&["$pnpm_config_cache_dir", "$cacheDir", "$cache-dir", "~/.cache/pnpm"], "pnpm-cache", WHOLE, Redirect(None)),
            home(&["~/.local/state/pnpm"], "pnpm-state", &[], Redirect(None)),
        ],
        installations: &["$PNPM_HOME", "~/.local/share/pnpm", "~/.cache/pnpm/dlx"],
        ..NOTHING
    },
    Tool {
        programs: &["poetry"],
        settings: &[("~/.config/pypoetry/config.toml", scrub::toml, None)],
        hidden: &["~/.config/pypoetry/auth.toml"],
        homes: &[home(&["$POETRY_CACHE_DIR", "$cache-dir", "~/.cache/pypoetry"], "poetry", WHOLE, Variable("POETRY_CACHE_DIR"))],
        installations: &["~/.local/share/pypoetry/python", "~/.local/share/pypoetry/venv"],
    },
    Tool { homes: &[home(&["$PUPPETEER_CACHE_DIR", "~/.cache/puppeteer"], "puppeteer", WHOLE, HostOr("PUPPETEER_CACHE_DIR"))], ..NOTHING },
    Tool {
        programs: &["uv", "uvx"],
        settings: &[("~/.config/uv/uv.toml", scrub::toml, Some("UV_CONFIG_FILE"))],
        homes: &[
            home(&["$UV_CACHE_DIR", "$cache-dir", "~/.cache/uv"], "uv", WHOLE, Variable("UV_CACHE_DIR")),
            home(&["$UV_TOOL_DIR", "~/.local/share/uv/tools"], "uv-tools", WHOLE, Redirect(Some("UV_TOOL_DIR"))),
            home(&["$UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python"], "uv-python", WHOLE, HostOr("UV_PYTHON_INSTALL_DIR")),
            home(&["~/.local/share/uv"], "uv-data", &[], Redirect(None)),
        ],
        installations: &["$UV_TOOL_DIR", "~/.local/share/uv/tools", "$UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python"],
        ..NOTHING
    },
    Tool {
        programs: &["yarn"],
        settings: &[("~/.yarnrc", scrub::lines, None), ("~/.yarnrc.yml", scrub::yaml, None)],
        homes: &[
            home(&["$YARN_CACHE_FOLDER", "$cache-folder", "/usr/local/share/.cache/yarn", "~/.cache/yarn"], "yarn", WHOLE, Redirect(Some("YARN_CACHE_FOLDER"))),
            home(&["$YARN_GLOBAL_FOLDER", "$globalFolder", "$XDG_DATA_HOME/yarn/berry", "~/.yarn/berry"], "yarn-berry", WHOLE, Redirect(Some("YARN_GLOBAL_FOLDER"))),
        ],
        ..NOTHING
    },
    // Version managers
    installed(&["$ASDF_DATA_DIR", "$ASDF_DIR", "~/.asdf"]),
    installed(&["$FNM_DIR", "~/.fnm", "~/.local/share/fnm"]),
    installed(&["$GOENV_ROOT", "~/.goenv"]),
    installed(&["$NODENV_ROOT", "~/.nodenv"]),
    installed(&["$NVM_DIR", "~/.nvm"]),
    installed(&["$PYENV_ROOT", "~/.pyenv"]),
    installed(&["$RBENV_ROOT", "~/.rbenv"]),
    installed(&["~/.rvm"]),
    installed(&["$SDKMAN_DIR", "~/.sdkman"]),
    installed(&["$VOLTA_HOME", "~/.volta"]),
];
