//! What the engine is asked to create.

use std::collections::{BTreeMap, HashMap};

use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig};
use run_code_backends::docker::{Fitting, ROLE_LABEL};
use run_code_backends::git_identity;

use super::data::Data;
use super::mounts::{HOME, Mounts, inside};
use super::{Request, Result, own_files, terminal};

/// Pi knows these only as its first argument, and they start no agent.
const PI_SUBCOMMANDS: [&str; 8] = ["auth", "config", "install", "list", "mcp", "remove", "uninstall", "update"];

/// All but the image and the user, which depend on the engine.
pub struct Plan {
    mounts: Mounts,
    variables: BTreeMap<String, String>,
    arguments: Vec<String>,
    working_directory: String,
    network: Option<String>,
}

impl Plan {
    pub fn new(request: &Request, data: &Data) -> Result<Self> {
        let Request { project, settings, edit, .. } = *request;
        let from_file = data.variables(request.machine)?;
        let mut mounts = Mounts::default();
        mounts.add_project(project, &settings.policy, data)?;
        let own = data.of_project(project.path())?;
        mounts.add_agent(project, data, &own, edit)?;
        own_files::add(&mut mounts, request.binary, project.state_dir())?;

        let mut variables = BTreeMap::from_iter(git_identity(&request.outside()));
        let mut set = |name: &str, value: &str| variables.insert(name.to_owned(), value.to_owned());
        set("HOME", HOME);
        set("PI_RUN_CODE_BIN", own_files::BINARY);
        set("PI_RUN_CODE_IN_BOX", "1");
        set("PI_BOX_MODE", if edit { "edit" } else { "copy" });
        let is_subcommand = request.arguments.first().is_some_and(|first| PI_SUBCOMMANDS.contains(&first.as_str()));
        if !is_subcommand {
            set("PI_BOX_EXTENSION", own_files::EXTENSION);
        }
        if terminal::is_present() {
            set("TERM", "xterm-256color");
            if let Some((rows, columns)) = terminal::size() {
                set("PI_BOX_SIZE", &format!("rows {rows} cols {columns}"));
            }
        }
        variables.extend(from_file);

        Ok(Self {
            mounts,
            variables,
            arguments: request.arguments.to_vec(),
            working_directory: inside(project, project.cwd()).to_string_lossy().into_owned(),
            network: settings.docker_network.clone(),
        })
    }

    pub fn for_engine(mut self, image: String, fitting: &Fitting) -> ContainerCreateBody {
        self.mounts.add_scratch(fitting.owns_image());
        let (binds, tmpfs) = self.mounts.for_engine(fitting);
        let words = |words: &[&str]| Some(words.iter().map(|&word| word.to_owned()).collect());
        ContainerCreateBody {
            image: Some(image),
            entrypoint: words(&["/bin/sh", "-c", include_str!("start.sh"), "pi-run-code"]),
            cmd: Some(self.arguments),
            env: Some(self.variables.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: Some(self.working_directory),
            user: Some(fitting.user()),
            labels: Some(HashMap::from([(ROLE_LABEL.into(), "box".into())])),
            tty: Some(terminal::is_present()),
            open_stdin: Some(true),
            stdin_once: Some(true),
            healthcheck: Some(HealthConfig { test: words(&["NONE"]), ..Default::default() }),
            host_config: Some(HostConfig {
                readonly_rootfs: Some(true),
                // As process 1, Pi would ignore signals and reap no orphans.
                init: Some(true),
                network_mode: self.network,
                mounts: Some(binds),
                tmpfs: Some(tmpfs),
                // The engine is to keep no copy of the conversation.
                log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
                ..fitting.host_config()
            }),
            ..Default::default()
        }
    }
}
