use run_code_backends::BackendError;
use run_code_config::ConfigError;

pub type Result<T> = std::result::Result<T, Error>;

/// Each message names the cause and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Config(String),
    /// The environment could not be reached, or its service turned the request down.
    #[error("{0}")]
    Backend(String),
    /// We turned it down: a safeguard did, or this kind of environment has no such thing.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    NotFound(String),
    /// Something ran in the environment, and failed.
    #[error("{0}")]
    Failed(String),
    /// Nothing was changed. A person may answer the question, and have the operation run again.
    #[error("{question}\n{detail}")]
    NeedsConfirmation { question: String, detail: String },
}

impl Error {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Usage(_) => "usage",
            Self::Config(_) => "config",
            Self::Backend(_) => "backend",
            Self::Refused(_) | Self::NeedsConfirmation { .. } => "refused",
            Self::NotFound(_) => "not_found",
            Self::Failed(_) => "failed",
        }
    }

    /// Adds a sentence about the state that things were left in.
    pub(crate) fn and(mut self, sentence: &str) -> Self {
        let (Self::Usage(text)
        | Self::Config(text)
        | Self::Backend(text)
        | Self::Refused(text)
        | Self::NotFound(text)
        | Self::Failed(text)
        | Self::NeedsConfirmation { detail: text, .. }) = &mut self;
        *text = format!("{}\n{sentence}", text.trim_end());
        self
    }
}

impl From<BackendError> for Error {
    fn from(error: BackendError) -> Self {
        Self::Backend(error.0)
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Config(error.to_string())
    }
}
