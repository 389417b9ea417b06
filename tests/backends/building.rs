//! Who builds an image, and what the builder is given.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::place::{Kind, Place, is_engine, sleepers_here};
use crate::{Cases, named};
use kit::project::eventually;
use kit::server::signal;

pub const CASES: Cases<fn()> = named![
    a_dockerfile_may_use_what_buildkit_has,
    the_client_is_sent_only_what_is_named_and_is_never_a_planted_one,
    with_no_client_the_older_builder_knows_the_platform_and_names_what_it_lacks,
    a_denied_file_is_not_copied_into_the_image,
    a_copy_of_the_project_in_the_image_has_no_token_of_git,
    a_build_ends_when_we_do,
];

fn building(dockerfile: &str) -> Place {
    let place = Place::new(Kind::Busybox);
    place.backend(json!({ "dockerfile": "~/image/Dockerfile", "network": "none" }));
    place.project.write("../image/Dockerfile", dockerfile).write("../image/tool", "#!/bin/sh\necho tool\n");
    place
}

fn write_program(place: &Place, name: &str, script: &str) {
    place.project.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(place.project.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

fn architecture() -> String {
    crate::place::docker(&["version", "--format", "{{.Server.Arch}}"])
}

fn a_dockerfile_may_use_what_buildkit_has() {
    let place = building(
        "FROM --platform=$BUILDPLATFORM busybox:test\nARG TARGETARCH\nCOPY --chmod=755 tool /bin/tool\n\
         RUN --mount=type=bind,source=mounted,target=/m echo $TARGETARCH $(cat /m) >/built\n",
    );
    let project = place.project.write("../image/mounted", "seen");
    project.env("DOCKER_BUILDKIT", "0").env("BUILDX_BUILDER", "absent").env("DOCKER_CONTEXT", "absent");
    let printed = project.run("(await $`tool; cat /built`).stdout").value();
    assert_eq!(printed, format!("tool\n{} seen\n", architecture()));
}

fn the_client_is_sent_only_what_is_named_and_is_never_a_planted_one() {
    let place = building("FROM busybox:test\nCOPY tool /tool\n");
    let project = place.project.write("../image/unnamed", "fake secret");
    let (path, home) = (std::env::var("PATH").unwrap(), project.home());
    write_program(&place, "bin/docker", "touch \"$HOME/planted\"");
    write_program(&place, "../bin/docker", &format!("PATH='{path}'; tee -a \"$HOME/sent\" | docker \"$@\""));
    project.env("PATH", format!("{0}/project/bin:{0}/bin:{path}", home.display()));
    project.run("fs.statSync('/tool')").assert_ok();
    let sent = String::from_utf8_lossy(&std::fs::read(home.join("sent")).unwrap_or_default()).into_owned();
    assert_eq!([sent.contains("echo tool"), sent.contains("fake secret")], [!is_engine("podman"), false]);

    write_program(&place, "../.docker/cli-plugins/docker-buildx", "touch \"$HOME/planted\"");
    project.write("../image/Dockerfile", "FROM busybox:test\nCOPY tool /other\n");
    let built = project.cli(&["run", "--allow-write", "~/.docker/cli-plugins", "-e", "fs.statSync('/other')"]);
    assert_eq!(built.status, Some(0), "{built:?}");
    assert!(is_engine("podman") || built.stderr.contains("which runs can write"), "{built:?}");
    assert!(!home.join("planted").exists());
}

fn a_denied_file_is_not_copied_into_the_image() {
    let place = building("FROM busybox:test\nCOPY . /app\n");
    let project = place.project.write("../image/.env", "fake secret").write("../image/keys/a", "fake secret");
    let (list, flags) = (
        "['.env', 'keys', 'tool'].filter(name => fs.existsSync('/app/' + name)).join()",
        ["--deny-read", "~/image/.env", "--deny-read", "~/image/keys"],
    );
    assert_eq!(project.run(list).value(), ".env,keys,tool");
    assert_eq!(project.run_with(&flags, list).value(), "tool");

    project.write("../image/Dockerfile", "FROM busybox:test\nCOPY keys/a /a\n");
    let refused = project.run_with(&flags, "fs.readFileSync('/a', 'utf8')").text().to_owned();
    assert!(refused.contains("image/keys out of the build") && !refused.contains("fake secret"), "{refused}");
}

fn a_copy_of_the_project_in_the_image_has_no_token_of_git() {
    let place = Place::new(Kind::Busybox);
    place.backend(json!({ "dockerfile": "~/project/Dockerfile", "network": "none" }));
    let project = place.project.write("Dockerfile", "FROM busybox:test\nCOPY . /app\n");
    project.prepare("git init -q; git remote add origin https://me:fake-secret@example.test/a; chmod 644 .git/config");
    let copied = project.run("(await $`stat -c %a /app/.git/config; grep url /app/.git/config`).stdout").value();
    assert_eq!(copied, "644\n\turl = \"https://example.test/a\"\n");
}

fn with_no_client_the_older_builder_knows_the_platform_and_names_what_it_lacks() {
    let place = building("FROM busybox:test\nARG TARGETARCH\nENV ARCH=$TARGETARCH\n");
    let project = place.project.env("PATH", "/absent");
    assert_eq!(project.run("process.env.ARCH").value(), architecture());
    let run = project.write("../image/Dockerfile", "FROM busybox:test\nCOPY --chmod=755 tool /tool\n").run("1");
    _ = if is_engine("podman") { run.assert_ok() } else { run.assert_fails("backend", "no program \"docker\"") };
}

/// Podman goes on with a step whose client has left.
fn a_build_ends_when_we_do() {
    for ending in [Signal::INT, Signal::KILL].into_iter().filter(|_| !is_engine("podman")) {
        let mark = fastrand::u32(1_000_000..2_000_000);
        let place = building(&format!("FROM busybox:test\nRUN exec sleep {mark}\n"));
        let mut command = place.project.command();
        let mut child = command.args(["run", "-e", "1"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the step began", || sleepers_here(mark) == 1);
        signal(child.id(), ending);
        child.wait().unwrap();
        eventually("the step ended", || sleepers_here(mark) == 0);
    }
}
