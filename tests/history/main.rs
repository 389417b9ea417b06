//! Undo, and the broker that it rests on, through the real binary.

mod bounds;
mod conflicts;
mod fronts;
mod git;
mod hard_links;
mod operations;
mod properties;
mod snapshots;
mod support;
mod survival;
mod traps;
