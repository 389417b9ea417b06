//! Decodes each kind of message that the supervisor takes from a jail, and words it. The first byte chooses the kind.
#![no_main]

use std::fmt::Debug;
use std::hint::black_box;
use std::net::SocketAddr;

use run_code_policy::complaints::Output;
use run_code_policy::{Denial, Front, Note, Policy, Right, quote};
use run_code_protocol::ImageTally;
use run_code_protocol::code::{self, Bytes};
use run_code_protocol::init::{FromInit, Proposal};
use run_code_protocol::worker::{FromWorker, LaneRequest};
use serde::{Deserialize, Serialize};

const FRONTS: [Front; 4] = [Front::CommandLine, Front::Pi, Front::Mcp, Front::Library];

/// Decodes a message, and checks that it would be passed on unchanged.
fn decode<'a, T: Deserialize<'a> + Serialize + Debug>(bytes: &'a [u8]) -> Option<T> {
    let message = postcard::from_bytes::<T>(bytes).ok()?;
    let encoded = postcard::to_stdvec(&message).unwrap();
    assert!(encoded.len() <= bytes.len(), "{message:?} has grown");
    Some(message)
}

fn word_note(note: &Note) {
    black_box(FRONTS.map(|front| note.words(front)));
}

fn word_denial(denial: Denial) {
    assert!(!denial.refused.to_string().contains(char::is_control));
    black_box((FRONTS.map(|front| denial.words(front)), denial.usable_remedy().for_call()));
    word_note(&Note::of_denial("A command was refused", denial));
}

fn from_worker(message: FromWorker<'_>) {
    match message {
        FromWorker::Note(note) => word_note(&note),
        FromWorker::Denied(denial) => word_denial(*denial),
        FromWorker::Image(bytes) => _ = black_box(ImageTally::default().admit(bytes)),
        FromWorker::Uncached(source) => _ = black_box(code::digest(source.form, &source.text.0)),
        FromWorker::CommandExited { status, .. } => _ = black_box(status.as_in_shell()),
        _ => {}
    }
}

fn from_init(message: FromInit) {
    match message {
        FromInit::Warning(note) => word_note(&note),
        FromInit::Denied(denial) => word_denial(*denial),
        FromInit::CommandExited { status, .. } | FromInit::WorkerExited(status) => _ = black_box(status.as_in_shell()),
        _ => {}
    }
}

fn show_proposal(Proposal { path, before, after }: Proposal) {
    assert!(!quote::path(&path).contains(char::is_control));
    for (text, _) in before.into_iter().chain(after) {
        assert!(!quote::lines(&text).replace(['\n', '\t'], "").contains(char::is_control));
    }
}

fn explain_complaints(printed: &[u8]) {
    let policy = Policy::with_files([("/p".into(), Right::Write)]);
    let (mut output, mut count) = (Output::new("/p".into()), 0);
    for chunk in printed.split(|&byte| byte == 0) {
        for complaint in output.read(chunk, &mut count) {
            complaint.explain(&policy, &|_, path| Some(Note::run(quote::path(path)))).inspect(word_note);
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((kind, bytes)) = input.split_first() else { return };
    match kind % 7 {
        0 => decode(bytes).into_iter().for_each(from_worker),
        1 => decode(bytes).into_iter().for_each(from_init),
        2 => _ = decode::<LaneRequest>(bytes),
        3 => decode::<Option<Proposal>>(bytes).flatten().into_iter().for_each(show_proposal),
        4 => _ = decode::<SocketAddr>(bytes),
        5 => _ = decode::<Bytes>(bytes),
        _ => explain_complaints(bytes),
    }
});
