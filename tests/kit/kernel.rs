//! Kernels that lack a wall. Only the answer to "what do you have?" is made up; the walls that go up are real.

use std::process::Command;

use crate::project::Project;

/// Loaded before libc, it has `syscall` answer as a lesser kernel would.
const LESSER_KERNEL: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/syscall.h>
long syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (!NAMESPACES && number == SYS_clone && (a & CLONE_NEWUSER)) return errno = EPERM, -1;
  if (!NAMESPACES && !LANDLOCK && number == SYS_close_range) return errno = ENOSYS, -1;
  if (!LISTENER && number == SYS_seccomp && (b & SECCOMP_FILTER_FLAG_NEW_LISTENER)) return errno = EBUSY, -1;
  if (number == SYS_landlock_create_ruleset && c == 1 && LANDLOCK >= 0) return LANDLOCK ? LANDLOCK : (errno = ENOSYS, -1);
  return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub namespaces: bool,
    /// Without one, it is this machine's.
    pub landlock: Option<u8>,
    /// Whether a seccomp listener can be had, and so a broker.
    pub listener: bool,
}

impl Kernel {
    pub const THIS: Self = Self { namespaces: true, landlock: None, listener: true };
    pub const WITHOUT_LISTENER: Self = Self { listener: false, ..Self::THIS };
    pub const WITHOUT_NAMESPACES: Self = Self { namespaces: false, ..Self::THIS };
    /// Linux 6.1, whose Landlock does not judge truncation.
    pub const DEBIAN_12: Self = Self { landlock: Some(2), ..Self::THIS };
}

impl Project {
    /// Has the binary believe that it runs on that kernel.
    pub fn on_kernel(self, kernel: Kernel) -> Self {
        if kernel != Kernel::THIS {
            self.write("../kernel.c", LESSER_KERNEL);
            let mut compile = Command::new("cc");
            compile.args(["-shared", "-fPIC", "-w", "kernel.c", "-o", "kernel.so"]).args([
                format!("-DNAMESPACES={}", u8::from(kernel.namespaces)),
                format!("-DLISTENER={}", u8::from(kernel.listener)),
                format!("-DLANDLOCK={}", kernel.landlock.map_or(-1, i32::from)),
            ]);
            assert!(compile.current_dir(self.home()).status().unwrap().success());
            self.env("LD_PRELOAD", self.home().join("kernel.so"));
        }
        self
    }
}
