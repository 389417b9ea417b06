//! One contract for all back ends, and what is particular to each. The snippets in `contract/` check themselves.

mod building;
mod container_life;
mod disguise;
mod docker;
mod engines;
mod exec;
mod jobs;
mod lifetime;
mod place;
mod sprite;

use std::process::Command;

use kit::repository;
use libtest_mimic::{Arguments, Trial};

use crate::place::{Kind, Place};

/// Names each function's trial after it.
#[macro_export]
macro_rules! named {
    ($($function:ident),* $(,)?) => { &[$((stringify!($function), $function)),*] };
}

pub type Cases<Test> = &'static [(&'static str, Test)];

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn contract(kind: Kind) -> Vec<Trial> {
    let prefix = format!("{kind:?}").to_lowercase();
    let snippets = std::fs::read_dir(repository().join("tests/backends/contract")).unwrap().map(|entry| {
        let path = entry.unwrap().path();
        trial(format!("{prefix}::{}", path.file_stem().unwrap().display()), move || {
            let flags = ["--timeout-ms", if kind == Kind::Live { "600000" } else { "120000" }];
            Place::new(kind).project.run_with(&flags, &std::fs::read_to_string(path).unwrap()).assert_ok();
        })
    });
    let others = lifetime::CASES
        .iter()
        .chain(exec::CASES)
        .chain(jobs::CASES)
        .map(|(name, test)| trial(format!("{prefix}::{name}"), move || test(&Place::new(kind))));
    snippets.chain(others).collect()
}

/// The groups `shell` and `fs`.
fn corpus(kind: Kind) {
    let place = Place::new(kind);
    let mut command = Command::new(repository().join("tools/run-corpus"));
    command.args([kit::binary(), "shell", "fs"]).env("PI_CODING_AGENT_DIR", place.project.home().join(".pi/agent"));
    if kind == Kind::Debian {
        // Each case is a project of its own.
        place.backend(serde_json::json!({ "image": "debian:test", "idleSeconds": 2 }));
        command.env("DOCKER_HOST", place::engine());
    } else {
        command.args(["--", "--sprite-cwd", "/workspace/{case}"]).env("SPRITES_TOKEN", &place.stand_in().token);
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{:#?}", kit::project::Finished::from(output));
}

fn main() {
    let mut trials = Vec::new();
    if std::env::var_os("PI_RUN_CODE_TEST_LIVE").is_some() {
        trials.extend(contract(Kind::Live));
    } else {
        trials.extend(
            [Kind::Debian, Kind::StandIn]
                .map(|kind| trial(format!("corpus::{kind:?}").to_lowercase(), move || corpus(kind))),
        );
        trials.extend(
            [Kind::Local, Kind::Debian, Kind::Uutils, Kind::Busybox, Kind::StandIn].into_iter().flat_map(contract),
        );
        let on_docker = [docker::CASES, container_life::CASES, building::CASES, engines::CASES];
        for (prefix, cases) in on_docker.map(|cases| ("docker", cases)).into_iter().chain([("sprite", sprite::CASES)]) {
            trials.extend(cases.iter().map(|(name, test)| trial(format!("{prefix}::{name}"), test)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
