//! Answers the questions that a worker waits for, on its synchronous lane.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use run_code_protocol::worker::{Engine, LaneRequest, SyncAnswer, SyncRequest};
use run_code_sandbox::{Sandbox, link};

use super::engine::EngineInUse;
use crate::code_cache::RunCode;

/// Serves until the worker has gone, or asks for what it cannot have.
pub async fn serve(lane: OwnedFd, sandbox: &Sandbox, code: RunCode<'_>, engine: &EngineInUse) -> io::Result<()> {
    let (answers, mut questions) = link::split(lane.into())?;
    loop {
        match questions.receive().await? {
            (LaneRequest::Request(request), descriptors) => {
                answers.send(&answer(request, descriptors, sandbox, engine.get()).await, &[]).await?;
            }
            (LaneRequest::UseNode, _) => {
                engine.set_node().then_some(()).ok_or(io::ErrorKind::InvalidData)?;
                answers.send(&(), &[]).await?;
            }
            (LaneRequest::AdoptNode(command), _) => answers.send(&sandbox.adopt_node(command).await, &[]).await?,
            (LaneRequest::CachedCode(digest), _) => answers.send(&code.find(&digest), &[]).await?,
            (LaneRequest::UnixSocket { name, backlog }, _) => {
                let socket = sandbox.open_unix_socket(name, backlog).await;
                answers.send(&socket.as_ref().map(drop), socket.as_ref().ok().map(AsFd::as_fd).as_slice()).await?;
            }
            (LaneRequest::HostHas(path), _) => answers.send(&sandbox.host_has(&path), &[]).await?,
            (LaneRequest::BeforeChange { path, is_whole }, _) => {
                answers.send(&sandbox.before_change(&path, is_whole).await, &[]).await?
            }
            (LaneRequest::RemoteScript(script), _) => {
                answers.send(&sandbox.run_script(&script.0).await.ok_or(io::ErrorKind::InvalidData)?, &[]).await?;
            }
        }
    }
}

async fn answer(request: SyncRequest, descriptors: Vec<OwnedFd>, sandbox: &Sandbox, engine: Engine) -> SyncAnswer {
    match request {
        SyncRequest::Socket { id, request } => sandbox.network.answer(id, request, descriptors).await,
        SyncRequest::Signal(signal) => sandbox.signal(signal).await,
        // The one command of the other engine is Node.js itself, which reports the snippet's commands on its own.
        SyncRequest::Spawn { command, label } => {
            sandbox.spawn(command, (engine == Engine::Isolate).then_some(label), descriptors).await
        }
    }
}
