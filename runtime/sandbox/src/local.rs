//! Sandboxes on this machine, whose commands are children of the jail's init.

use std::os::fd::OwnedFd;

use futures_util::future::BoxFuture;
use run_code_config::Backend;
use run_code_policy::{Note, Policy, Remedy};
use run_code_protocol::command::{Refusal, Signal, open_pty};
use run_code_protocol::init::ToInit;
use run_code_protocol::jail::KernelSupport;
use run_code_protocol::socket::errno_of;
use run_code_protocol::worker::SyncAnswer;
use rustix::termios::{OptionalActions, Winsize, tcsetattr, tcsetwinsize};

use crate::kind::Kind;
use crate::place::Launch;
use crate::{Entry, Gap, Init, Place, SandboxError, Spec, Terminal, Walls, gaps};

/// The jail, with every wall that the policy needs and the kernel has.
pub struct Local;

impl Kind for Local {
    fn gaps(&self, policy: &Policy, kernel: &KernelSupport) -> Vec<Gap> {
        gaps::of_jail(policy, kernel)
    }

    fn enter<'e>(&self, _: &'e Spec, entry: Entry<'e>) -> BoxFuture<'e, Result<Box<dyn Place>, SandboxError>> {
        let asked = entry.host.project.cwd().join(entry.cwd);
        Box::pin(async move {
            let cwd = asked.join(".").canonicalize().map_err(|error| {
                let fact = format!("cannot run in {}: {error}; give an existing directory", asked.display());
                SandboxError::config(Note::config(fact))
            })?;
            Ok(Box::new(ThisMachine { cwd: cwd.to_string_lossy().into_owned() }) as _)
        })
    }
}

/// `PI_RUN_CODE_UNSANDBOXED`: an init that raises no wall, and only sees to it that no process outlives the run.
pub struct Unsandboxed;

impl Kind for Unsandboxed {
    fn gaps(&self, _: &Policy, _: &KernelSupport) -> Vec<Gap> {
        Vec::new()
    }

    fn enter<'e>(&self, spec: &'e Spec, entry: Entry<'e>) -> BoxFuture<'e, Result<Box<dyn Place>, SandboxError>> {
        Local.enter(spec, entry)
    }

    fn walls(&self, _: &Policy, _: &KernelSupport) -> Walls {
        Walls::default()
    }

    fn refusal(&self, Spec { config, .. }: &Spec) -> Option<Note> {
        if config.backend != Backend::Local {
            let note = Note::config("PI_RUN_CODE_UNSANDBOXED runs snippets on this machine only.");
            return Some(note.with(Remedy::UseLocalBackend));
        }
        let fact = "\"requireJail\" is set in the config, and so is PI_RUN_CODE_UNSANDBOXED; unset one of them";
        config.require_jail.then(|| Note::config(fact)).or_else(|| config.backend_refusal.clone())
    }
}

struct ThisMachine {
    cwd: String,
}

impl Place for ThisMachine {
    fn cwd(&self) -> &str {
        &self.cwd
    }

    fn spawn<'p>(&'p self, init: &'p Init, launch: Launch) -> BoxFuture<'p, SyncAnswer> {
        Box::pin(init.spawn(launch))
    }

    fn spawn_in_terminal<'p>(
        &'p self,
        init: &'p Init,
        mut launch: Launch,
        terminal: Terminal,
    ) -> BoxFuture<'p, Result<(i32, OwnedFd), Refusal>> {
        Box::pin(async move {
            // A pty of the jail's own has a name there. A jail without namespaces has none, and gets one of ours.
            let own = init.ask(ToInit::OpenTerminal).await.ok().and_then(|(_, ends)| ends.try_into().ok());
            let attached = attach_pty(own, &mut launch, &terminal).map_err(|error| Refusal::Errno(errno_of(&error)))?;
            Ok((init.spawn(launch).await?, attached))
        })
    }

    fn mixes_terminal_with_pipes(&self) -> bool {
        true
    }

    fn resize<'p>(&'p self, _: i32, pty: &'p OwnedFd, size: Winsize) -> BoxFuture<'p, ()> {
        // It fails only once the program has gone.
        Box::pin(async move { _ = tcsetwinsize(pty, size) })
    }

    fn signal<'p>(&'p self, init: &'p Init, signal: Signal) -> BoxFuture<'p, SyncAnswer> {
        Box::pin(async move { Ok(init.ask(ToInit::Signal(signal)).await?.0) })
    }
}

/// Fills the gaps in a command's stdio with a pty's slave, and gives the master.
fn attach_pty(pty: Option<[OwnedFd; 2]>, launch: &mut Launch, terminal: &Terminal) -> std::io::Result<OwnedFd> {
    let [master, slave] = pty.map_or_else(open_pty, Ok)?;
    tcsetattr(&slave, OptionalActions::Now, &terminal.modes)?;
    tcsetwinsize(&slave, terminal.size)?;
    for (number, is_sent) in launch.command.stdio.iter_mut().enumerate().take(3).filter(|(_, is_sent)| !**is_sent) {
        launch.stdio.insert(number, slave.try_clone()?);
        (*is_sent, launch.command.terminal) = (true, Some(number));
    }
    Ok(master)
}
