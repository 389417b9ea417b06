//! The same promises on each kernel that people have. `make test-kernels` runs these on real ones too.

mod bounds;
mod files;
mod jobs;
mod network;
mod opening;
mod processes;
mod programs;
mod refusals;
mod sockets;
mod surroundings;
mod temp;

use kit::kernel::Kernel;
use kit::project::Project;
use kit::shell::SECRET;

const UNREADABLE: &[&str] = &["Permission denied", "No such file"];
const UNWRITABLE: &[&str] = &["Read-only file system", "resource busy", "Permission denied", "not permitted"];

fn lived_in(kernel: Kernel) -> Project {
    let project = Project::new().on_kernel(kernel);
    project.write("../.ssh/key", SECRET).write("../notes.txt", "notes").write("own.txt", "own");
    project.write(".pi/settings.json", "{}");
    project
}

/// Tries a promise on each kernel that has user namespaces or a broker.
fn on_each_kernel(promise: impl Fn(&Project)) {
    let old_docker = Kernel { namespaces: false, ..Kernel::DEBIAN_12 };
    let kernels = [
        Kernel::THIS,
        Kernel::DEBIAN_12,
        Kernel::WITHOUT_NAMESPACES,
        Kernel::UBUNTU_24,
        old_docker,
        Kernel::WITHOUT_LANDLOCK,
    ];
    for kernel in Kernel::each(kernels) {
        println!("on {kernel:?}");
        promise(&lived_in(kernel));
    }
}
