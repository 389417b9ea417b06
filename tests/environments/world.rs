//! A throwaway project whose configured back end is the test engine, or a Sprites stand-in of its own.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::running::{Outcome, Running};
use kit::project::{Finished, Project};
use kit::stand_in::StandIn;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Of this image.
    Docker(&'static str),
    Sprite,
}

pub struct World {
    pub project: Project,
    pub stand_in: Option<StandIn>,
    /// In the name of each environment, since the engine is shared.
    pub tag: String,
    kind: Kind,
}

pub fn engine() -> String {
    std::env::var("PI_RUN_CODE_TEST_DOCKER").expect("NOT TESTED: this needs Docker. Run it through tools/with-docker")
}

#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let finished = Finished::from(command.output().unwrap());
    assert_eq!(finished.status, Some(0), "{command:?}: {finished:?}");
    finished.stdout.trim().to_owned()
}

#[track_caller]
pub fn docker(arguments: &[&str]) -> String {
    output_of(Command::new("docker").env("DOCKER_HOST", engine()).env_remove("DOCKER_CONTEXT").args(arguments))
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The status and the body, or `None` if there is no answer.
pub fn http(port: u16, route: &str, headers: &[&str], body: &str) -> Option<(u16, String)> {
    let mut stream = send(port, route, headers, body)?;
    let mut answer = String::new();
    _ = stream.read_to_string(&mut answer);
    let (head, body) = answer.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.into()))
}

pub fn send(port: u16, route: &str, headers: &[&str], body: &str) -> Option<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let host = (!headers.iter().any(|header| header.starts_with("Host"))).then_some("Host: 127.0.0.1");
    let headers: String = headers.iter().copied().chain(host).map(|header| format!("{header}\r\n")).collect();
    // A server may answer before it has read all.
    _ = stream
        .write_all(format!("{route} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    Some(stream)
}

impl World {
    pub fn new(kind: Kind) -> Self {
        let stand_in = (kind == Kind::Sprite).then(StandIn::start);
        let world = Self { project: Project::new(), stand_in, tag: format!("t{:08x}", fastrand::u32(..)), kind };
        match &world.stand_in {
            // Nothing is to find the machine's own engine.
            Some(stand_in) => {
                world.project.env("SPRITES_TOKEN", &stand_in.token).env("DOCKER_HOST", "unix:///dev/null")
            }
            None => world.project.env("DOCKER_HOST", engine()),
        };
        world.set_network("none");
        world.configure(json!({}));
        world
    }

    pub fn set_network(&self, network: &str) {
        let backend = match self.kind {
            Kind::Docker(image) => json!({ "kind": "docker", "image": image, "network": network }),
            Kind::Sprite => json!("sprite"),
        };
        self.project.write("../.pi/agent/pi-run-code.json", json!({ "backend": backend }).to_string());
    }

    /// The user's own sprites.json, which needs no trust.
    pub fn configure(&self, mut config: Value) {
        config["baseURL"] = self.stand_in.as_ref().map_or("http://127.0.0.1:9", |stand_in| &stand_in.url).into();
        for pool in ["ci", "workers"] {
            if config[pool]["namePrefix"].is_null() {
                config[pool]["namePrefix"] = self.name(pool).into();
            }
        }
        self.project.write("../.pi/agent/sprites.json", config.to_string());
    }

    pub fn name(&self, what: &str) -> String {
        format!("{}-{what}", self.tag)
    }

    pub fn create(&self, what: &str) -> String {
        self.env(&["create", &self.name(what)]).ok();
        self.name(what)
    }

    pub fn selecting(&self, name: &str) -> String {
        format!("--{}={name}", if self.kind == Kind::Sprite { "sprite" } else { "container" })
    }

    /// As a person types it.
    pub fn typed(&self, arguments: &[&str]) -> Finished {
        self.project.cli(&[&["env"], arguments].concat())
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        let mut command = self.project.command();
        command.args(["env", "--json"]).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        Running::new(command.spawn().unwrap())
    }

    #[track_caller]
    pub fn env(&self, arguments: &[&str]) -> Outcome {
        self.start(arguments).finish()
    }

    #[track_caller]
    pub fn tool(&self, name: &str, tool: &str, parameters: Value) -> Outcome {
        self.env(&[&self.selecting(name), "tool", tool, &parameters.to_string()])
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn sh(&self, name: &str, script: &str) -> String {
        self.env(&["exec", name, "--", "sh", "-c", script]).ok()["stdout"].as_str().unwrap().trim().to_owned()
    }

    /// How many processes are `sleep SECONDS`.
    pub fn sleepers(&self, name: &str, seconds: u32) -> usize {
        let lines = self.sh(name, r"for file in /proc/[0-9]*/cmdline; do tr '\000' ' ' <$file; echo; done 2>/dev/null");
        lines.lines().filter(|line| line.trim() == format!("sleep {seconds}")).count()
    }

    /// Asked of the engine or the stand-in itself, and not of the product.
    pub fn existing(&self) -> Vec<String> {
        let mut names: Vec<String> = match &self.stand_in {
            Some(stand_in) => {
                let listed: Value = serde_json::from_str(&stand_in.api("GET", "/v1/sprites", Value::Null).1).unwrap();
                listed["sprites"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
            }
            None => {
                let filter = format!("name={}", self.tag);
                docker(&["ps", "--all", "--filter", &filter, "--format", "{{.Names}}"])
                    .lines()
                    .map(Into::into)
                    .collect()
            }
        };
        names.sort();
        names
    }

    pub fn images(&self) -> Vec<String> {
        let all = docker(&["images", "--format", "{{.Repository}}:{{.Tag}}"]);
        all.lines().filter(|image| image.contains(&self.tag)).map(Into::into).collect()
    }

    /// Ends every connection that clients have to the environment, and leaves what is detached.
    pub fn drop_connections(&self, name: &str) {
        match &self.stand_in {
            Some(stand_in) => drop(stand_in.control("pause", json!({}))),
            None => {
                let script = r#"for file in /proc/[0-9]*/stat; do read -r pid _ _ parent _ <$file
                    [ "$parent" != 0 ] || [ $pid = 1 ] || [ $pid = $$ ] || kill -9 $pid; done 2>/dev/null; :"#;
                docker(&["exec", name, "sh", "-c", script]);
            }
        }
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.project.home());
        output_of(
            git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
                .args(arguments)
                .current_dir(self.project.dir()),
        )
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if self.stand_in.is_none() {
            for (verb, names) in [("rm", self.existing()), ("rmi", self.images())] {
                _ = Command::new("docker").env("DOCKER_HOST", engine()).args([verb, "--force"]).args(names).output();
            }
        }
    }
}
