//! The everyday tools, one entry each: where their settings are, and how to send them to a private cache.

use super::redact::Scrub;
use crate::scrub;

pub struct Tool {
    /// Each file of settings, and the variable that can send the tool to a copy. `.config` stands for `XDG_CONFIG_HOME`.
    pub settings: &'static [(&'static str, Scrub, Option<&'static str>)],
    /// Each variable, with its directory in the project's cache.
    pub caches: &'static [(&'static str, &'static str)],
}

#[rustfmt::skip]
pub const TOOLS: &[Tool] = &[
    // Any tool that follows the XDG convention
    Tool { settings: &[], caches: &[("XDG_CACHE_HOME", "xdg")] },
    // Bun
    Tool {
        settings: &[(".bunfig.toml", scrub::toml, None), (".config/.bunfig.toml", scrub::toml, None)],
        caches: &[("BUN_INSTALL_CACHE_DIR", "bun")],
    },
    // Cargo, whose settings lie in the home that is replaced
    Tool { settings: &[], caches: &[("CARGO_HOME", "cargo")] },
    // ccache
    Tool { settings: &[], caches: &[("CCACHE_DIR", "ccache")] },
    // Chromium, which can crash if it has no place for crash reports
    Tool { settings: &[], caches: &[("CHROME_CONFIG_HOME", "chromium")] },
    // conda and mamba
    Tool {
        settings: &[
            (".condarc", scrub::yaml, Some("CONDARC")),
            (".conda/.condarc", scrub::yaml, None),
            (".config/conda/.condarc", scrub::yaml, None),
            (".mambarc", scrub::yaml, Some("MAMBARC")),
        ],
        caches: &[],
    },
    // Corepack
    Tool { settings: &[], caches: &[("COREPACK_HOME", "corepack")] },
    // Deno
    Tool { settings: &[], caches: &[("DENO_DIR", "deno")] },
    // Go
    Tool {
        settings: &[(".config/go/env", scrub::lines, Some("GOENV"))],
        caches: &[("GOCACHE", "go-build"), ("GOMODCACHE", "go/pkg/mod"), ("GOPATH", "go")],
    },
    // Gradle
    Tool { settings: &[], caches: &[("GRADLE_USER_HOME", "gradle")] },
    // Maven
    Tool { settings: &[(".m2/settings.xml", scrub::maven, None)], caches: &[] },
    // mise
    Tool { settings: &[(".config/mise/config.toml", scrub::toml, Some("MISE_GLOBAL_CONFIG_FILE"))], caches: &[] },
    // npm, whose settings a variable can move
    Tool { settings: &[], caches: &[("npm_config_cache", "npm")] },
    // pip
    Tool {
        settings: &[(".pip/pip.conf", scrub::ini, Some("PIP_CONFIG_FILE")), (".config/pip/pip.conf", scrub::ini, Some("PIP_CONFIG_FILE"))],
        caches: &[("PIP_CACHE_DIR", "pip")],
    },
    // pnpm
    Tool {
        settings: &[(".config/pnpm/rc", scrub::npm, None), (".config/pnpm/config.yaml", scrub::yaml, None)],
        caches: &[("pnpm_config_store_dir", "pnpm")],
    },
    // Poetry
    Tool { settings: &[(".config/pypoetry/config.toml", scrub::toml, None)], caches: &[] },
    // RubyGems
    Tool { settings: &[(".gemrc", scrub::yaml, Some("GEMRC"))], caches: &[] },
    // uv
    Tool { settings: &[(".config/uv/uv.toml", scrub::toml, Some("UV_CONFIG_FILE"))], caches: &[("UV_CACHE_DIR", "uv")] },
    // Yarn
    Tool {
        settings: &[(".yarnrc", scrub::lines, None), (".yarnrc.yml", scrub::yaml, None)],
        caches: &[("YARN_CACHE_FOLDER", "yarn"), ("YARN_GLOBAL_FOLDER", "yarn-berry")],
    },
];
