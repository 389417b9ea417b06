use std::path::PathBuf;

use run_code_policy::Denial;

/// Why a specifier leads to no module.
#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    #[error("no such module")]
    Missing {
        /// The package that the specifier names, if it is not installed.
        absent_package: Option<String>,
        /// A likelier remedy than installing it.
        hint: Option<String>,
    },
    /// The policy hides the place where the module would be.
    #[error("{}", denial.fact())]
    Denied { denial: Box<Denial>, path: PathBuf },
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

/// A fault in a specifier or a `package.json`, in Node's words.
#[derive(Debug, thiserror::Error)]
pub enum Invalid {
    #[error(r#"No "exports" main defined in {}"#, manifest.display())]
    NoMainExport { manifest: PathBuf },
    #[error(r#"Package subpath '{subpath}' is not defined by "exports" in {}"#, manifest.display())]
    NotExported { subpath: String, manifest: PathBuf },
    #[error(r#"Package import specifier "{specifier}" is not defined in package {}"#, manifest.display())]
    ImportNotDefined { specifier: String, manifest: PathBuf },
    #[error(
        r#"Invalid "{}" target "{target}" defined for '{key}' in the package config {}"#,
        if key.starts_with('#') { "imports" } else { "exports" },
        manifest.display()
    )]
    Target { target: String, key: String, manifest: PathBuf },
    #[error("Invalid package config {}. {reason}", manifest.display())]
    Manifest { reason: String, manifest: PathBuf },
    #[error(r#"Invalid module "{specifier}": {reason}"#)]
    Specifier { specifier: String, reason: String },
}

impl Invalid {
    /// Node's `error.code`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoMainExport { .. } | Self::NotExported { .. } => "ERR_PACKAGE_PATH_NOT_EXPORTED",
            Self::ImportNotDefined { .. } => "ERR_PACKAGE_IMPORT_NOT_DEFINED",
            Self::Target { .. } => "ERR_INVALID_PACKAGE_TARGET",
            Self::Manifest { .. } => "ERR_INVALID_PACKAGE_CONFIG",
            Self::Specifier { .. } => "ERR_INVALID_MODULE_SPECIFIER",
        }
    }

    pub(crate) fn from_oxc(error: oxc_resolver::ResolveError, specifier: &str) -> Self {
        use oxc_resolver::ResolveError as Oxc;
        let bad_manifest = |manifest, reason: &str| Self::Manifest { manifest, reason: reason.into() };
        match error {
            Oxc::PackagePathNotExported { subpath, package_json_path: manifest, .. } => match subpath.as_str() {
                "." => Self::NoMainExport { manifest },
                _ => Self::NotExported { subpath, manifest },
            },
            Oxc::PackageImportNotDefined(specifier, manifest) => Self::ImportNotDefined { specifier, manifest },
            Oxc::InvalidPackageTarget(target, key, manifest) => Self::Target { target, key, manifest },
            Oxc::Json(error) => bad_manifest(error.path, &error.message),
            Oxc::InvalidPackageConfig(manifest) => {
                bad_manifest(manifest, r#""exports" cannot contain some keys starting with '.' and some not."#)
            }
            Oxc::InvalidPackageConfigDefault(manifest) => {
                bad_manifest(manifest, r#"The "default" condition must come last."#)
            }
            Oxc::InvalidPackageConfigDirectory(manifest) => {
                bad_manifest(manifest, r#"A key that ends in "/" needs a target that does."#)
            }
            other => Self::Specifier { specifier: specifier.into(), reason: other.to_string() },
        }
    }
}
