//! Checkpoints, services, bootstrap, CI, worker pools and the box.

pub mod pi_box;
