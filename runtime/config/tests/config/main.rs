//! The policy through its public interface, on throwaway homes. No test here opens a socket.

mod backend;
mod config;
mod environment;
mod files;
mod freshness;
mod git;
mod layers;
mod network;
mod packages;
mod project;
mod properties;
mod saving;
mod scrub;
mod scrub_git;
mod support;
mod trust;
