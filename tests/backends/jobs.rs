//! The same calls of `jobs` on every back end.

use kit::project::eventually;
use kit::server::{Server, signal};
use serde_json::json;

use crate::place::Place;
use crate::{Cases, named};

pub const CASES: Cases<fn(&Place)> = named![a_job_spans_calls, a_job_ends_with_its_session_however_that_ends];

fn a_job_spans_calls(place: &Place) {
    let mut server = Server::start(&place.project, &[]);
    let start = "await jobs.start('watch', 'for n in 1 2 3; do printf $n; printf $n >&2; done; echo; until test -e edit; do sleep 0.1; done; cat edit; exit 4');
        await jobs.start('idle', 'sleep 600');
        while (!(await jobs.logs('watch'))) await sleep(20);
        return jobs.wait('watch', { timeoutMs: 50 })";
    assert_eq!(server.run(start).value(), json!({ "running": true, "exitCode": null }));
    let edited = server
        .run("await $`echo new >draft; mv draft edit`; return [await jobs.wait('watch'), await jobs.logs('watch')]");
    assert_eq!(
        edited.assert_note("has ended with status 4").value(),
        json!([{ "running": false, "exitCode": 4 }, "112233\nnew\n"])
    );
    let listed = server.run("await jobs.stop('idle'); return jobs.list()").value();
    let ended = |name, code| json!({ "name": name, "running": false, "exitCode": code });
    assert_eq!(listed, json!([ended("watch", 4), ended("idle", 143)]));
}

fn a_job_ends_with_its_session_however_that_ends(place: &Place) {
    for ending in [None, Some(rustix::process::Signal::TERM), Some(rustix::process::Signal::KILL)] {
        let mark = 100_000 + fastrand::u32(..900_000);
        let mut observer = Server::start(&place.project, &[]);
        let mut sleepers = || place.sleepers(&mut observer, mark);
        let mut server = Server::start(&place.project, &[]);
        server.run(&format!("await jobs.start('idle', `trap '' TERM; sleep {mark} & sleep {mark}; true`)")).assert_ok();
        eventually("both are up", || sleepers() == 2);
        match ending {
            Some(number) => signal(server.child.id(), number),
            None => server.input = None,
        }
        eventually("they have ended with the session", || sleepers() == 0);
    }
}
