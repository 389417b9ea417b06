//! Tells a client that asked for progress the latest line of a run's output.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use run_code_supervisor::Event;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// A silent run reports too, since clients may give up on a call that shows no progress.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 500;

/// Returns when the run is over.
pub async fn report(mut events: mpsc::Receiver<Event>, context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let began = Instant::now();
    let (mut earliest, mut latest) = (began, began + LONGEST_PAUSE);
    let mut unsent = None;
    let mut count = 0.0;
    loop {
        // A flood of output must not keep the timer from being looked at.
        let due = if unsent.is_some() { earliest } else { latest };
        if Instant::now() < due
            && let Ok(event) = timeout_at(due, events.recv()).await
        {
            let Some(event) = event else { return };
            unsent = last_line(event).or(unsent);
            continue;
        }
        count += 1.0;
        let message = unsent.take().unwrap_or_else(|| format!("running for {} s", began.elapsed().as_secs()));
        let progress = ProgressNotificationParam::new(token.clone(), count).with_message(message);
        // It fails once the call is cancelled, or the client has gone.
        if context.peer.notify_progress(progress).await.is_err() {
            return;
        }
        (earliest, latest) = (Instant::now() + SHORTEST_PAUSE, Instant::now() + LONGEST_PAUSE);
    }
}

fn last_line(event: Event) -> Option<String> {
    let text = match event {
        Event::Log { text, .. } | Event::Progress { text } => text,
        _ => return None,
    };
    let line = text.lines().rfind(|line| !line.trim().is_empty())?;
    Some(run_code_policy::quote::plain(&line[..line.floor_char_boundary(MAX_MESSAGE_BYTES)]))
}
