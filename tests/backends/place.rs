//! A throwaway project, pointed at one of the back ends.

use std::process::Command;
use std::sync::{Arc, Mutex, Weak};

use serde_json::{Value, json};

use kit::project::Project;
use kit::stand_in::StandIn;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Local,
    /// bash, with dash as `sh`, and no `ps`.
    Debian,
    /// The same, with the tools that a Sprite has.
    Uutils,
    Busybox,
    StandIn,
    /// The real service.
    Live,
}

pub struct Place {
    pub project: Project,
    pub kind: Kind,
    pub sprite: String,
    stand_in: Option<Arc<StandIn>>,
}

pub fn engine() -> String {
    std::env::var("PI_RUN_CODE_TEST_DOCKER").expect("NOT TESTED: this needs an engine; run it under tools/with-docker")
}

/// Gives the output of Docker's own client, which must succeed.
#[track_caller]
pub fn docker(args: &[&str]) -> String {
    let output = Command::new("docker").args(["--host", &engine()]).args(args).output().unwrap();
    assert!(output.status.success(), "docker {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Says whether `tools/with-docker` was asked for this engine.
pub fn is_engine(name: &str) -> bool {
    std::env::var("PI_RUN_CODE_TEST_ENGINE").is_ok_and(|asked| asked == name)
}

/// Counts this machine's processes that run `sleep` with this number. Those of the stand-in and of containers are too.
pub fn sleepers_here(mark: u32) -> usize {
    let line = format!("sleep\0{mark}");
    (std::fs::read_dir("/proc").unwrap().flatten())
        .filter(|entry| std::fs::read_to_string(entry.path().join("cmdline")).is_ok_and(|own| own.starts_with(&line)))
        .count()
}

pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:08x}", fastrand::u32(..))
}

fn shared_stand_in() -> Arc<StandIn> {
    static SHARED: Mutex<Weak<StandIn>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock().unwrap();
    shared.upgrade().unwrap_or_else(|| {
        let started = Arc::new(StandIn::start());
        *shared = Arc::downgrade(&started);
        started
    })
}

impl Place {
    pub fn new(kind: Kind) -> Self {
        Self::with(kind, (kind == Kind::StandIn).then(shared_stand_in))
    }

    /// With a stand-in of its own, whose faults reach no other test.
    pub fn faulty() -> Self {
        Self::with(Kind::StandIn, Some(Arc::new(StandIn::start())))
    }

    fn with(kind: Kind, stand_in: Option<Arc<StandIn>>) -> Self {
        let place = Self { project: Project::new(), kind, sprite: unique("pi-run-code-test"), stand_in };
        let Self { project, sprite, .. } = &place;
        let sprites = |config: Value| project.write("../.pi/agent/sprites.json", config.to_string());
        match kind {
            Kind::Local => {}
            Kind::Debian | Kind::Uutils | Kind::Busybox => {
                project.env("DOCKER_HOST", engine());
                place.backend(json!({ "image": format!("{kind:?}:test").to_lowercase() }));
            }
            Kind::StandIn => {
                place.stand_in().create(sprite);
                project.env("SPRITES_TOKEN", &place.stand_in().token);
                sprites(json!({ "baseURL": place.stand_in().url, "sprite": sprite }));
            }
            Kind::Live => {
                project.env("SPRITES_TOKEN", std::env::var("SPRITES_TOKEN").or(std::env::var("SPRITE_TOKEN")).unwrap());
                let url = std::env::var("SPRITES_BASE_URL").unwrap_or("https://api.sprites.dev".into());
                sprites(json!({ "baseURL": url, "sprite": sprite }));
                let created = project.cli(&["env", "create", sprite]);
                assert_eq!(created.status, Some(0), "{created:?}");
            }
        }
        place
    }

    /// Counts the processes that run `sleep` with this number.
    pub fn sleepers(&self, observer: &mut kit::server::Server, mark: u32) -> usize {
        let line = format!("sleep\0{mark}");
        if self.kind == Kind::Live {
            let listing = observer.run("(await $`cat /proc/[0-9]*/cmdline`.nothrow().quiet()).stdout").value();
            return listing.as_str().unwrap().matches(&line).count();
        }
        sleepers_here(mark)
    }

    pub fn stand_in(&self) -> &StandIn {
        self.stand_in.as_ref().unwrap()
    }

    /// In the global config, which needs no trust.
    pub fn backend(&self, backend: Value) -> &Self {
        self.project.write("../.pi/agent/pi-run-code.json", json!({ "backend": backend }).to_string());
        self
    }

    /// The ids of the project's containers.
    pub fn containers(&self) -> Vec<String> {
        let filter = format!("label=pi-run-code.project={}", self.project.dir().display());
        docker(&["ps", "--all", "--quiet", "--filter", &filter]).lines().map(String::from).collect()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        match self.kind {
            Kind::Local => {}
            Kind::Debian | Kind::Uutils | Kind::Busybox => {
                // One may be on its way out already.
                let _ = Command::new("docker")
                    .args(["--host", &engine(), "rm", "--force"])
                    .args(self.containers())
                    .output();
            }
            Kind::StandIn => drop(self.stand_in().api("DELETE", &format!("/v1/sprites/{}", self.sprite), Value::Null)),
            Kind::Live => drop(self.project.cli(&["env", "destroy", &self.sprite, "--yes"])),
        }
    }
}
