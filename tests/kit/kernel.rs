//! Kernels that lack a wall. Only the answer to "what do you have?" is made up; the walls that go up are real.

use std::process::Command;

use crate::project::Project;

const LESSER_KERNEL: &str = include_str!("kernel.c");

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
    pub const UBUNTU_24: Self = Self { landlock: Some(4), ..Self::WITHOUT_NAMESPACES };
    pub const WITHOUT_LANDLOCK: Self = Self { landlock: Some(0), ..Self::THIS };
    pub const WITH_NEITHER: Self = Self { namespaces: false, ..Self::WITHOUT_LANDLOCK };

    /// Gives those of the kernels that are to be tried. On one that was booted for the tests, that is only itself.
    pub fn each(kernels: impl IntoIterator<Item = Self>) -> impl Iterator<Item = Self> {
        let is_booted = std::env::var_os("PI_RUN_CODE_TEST_BOOTED").is_some();
        kernels.into_iter().filter(move |kernel| !is_booted || *kernel == Self::THIS)
    }
}

/// A snippet that says whether its jail has namespaces.
pub const HAS_NAMESPACES: &str =
    "await $`test \"$(cat /proc/1/comm)\" = prc-init`.quiet().nothrow().then(({ ok }) => ok)";

impl Project {
    pub fn has_namespaces(&self) -> bool {
        self.run(HAS_NAMESPACES).value() == true
    }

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
