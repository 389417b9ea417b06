use std::io;

use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

use super::Step;

/// With no new privileges, not even root gets a capability back by starting a program.
/// Nor can a command trace the init or the worker, or take their descriptors.
pub fn drop_all() -> io::Result<()> {
    set_no_new_privs(true).step("forbid new privileges")?;
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .step("drop capabilities")?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable).step("forbid tracing")
}
