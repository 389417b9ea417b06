//! Arguments of system calls by which our own processes tell the broker something. A command gains nothing by them.

/// The worker passes this as an unused fifth argument of `openat2` when it only reads, so that the call need not go to
/// the broker. It proves nothing: Landlock refuses a write that bears it.
pub const READ_ONLY_OPEN: u32 = 0x7265_6164;

/// As the length of an `ftruncate`, this asks for a staged file to be judged now. It is negative to the kernel.
pub const SETTLE: u64 = u64::MAX;
/// As the length of an `ftruncate`, this says that nothing more will be written.
pub const END_OF_RUN: u64 = u64::MAX - 1;
