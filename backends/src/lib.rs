//! Commands and files somewhere else: in a Docker container, or on a Fly.io Sprite.

mod backend;
pub mod sprite;

pub use backend::{Backend, BackendError, Connection, Duplex, Result};
