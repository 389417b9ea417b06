//! However a stream is cut, a channel takes the same messages from it, and ends in the same way.
#![no_main]

use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;

use run_code_protocol::channel::Channel;
use run_code_protocol::code::Bytes;

/// This much fits in a socket's buffer, so one thread can hold both ends.
const MAX_PIECE_BYTES: usize = 32 * 1024;

fn receive(stream: &[u8], piece_bytes: usize) -> (Vec<Vec<u8>>, Option<ErrorKind>) {
    let (mut sender, receiver) = UnixStream::pair().unwrap();
    let (mut channel, mut messages) = (Channel::new(receiver), Vec::new());
    for piece in stream.chunks(piece_bytes) {
        sender.write_all(piece).unwrap();
        loop {
            match channel.try_receive::<Bytes>() {
                Ok(Some((Bytes(message), _))) => messages.push(message),
                Ok(None) => break,
                Err(error) => return (messages, Some(error.kind())),
            }
        }
    }
    drop(sender);
    assert_eq!(channel.receive::<Bytes>().unwrap_err().kind(), ErrorKind::UnexpectedEof);
    (messages, None)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&size, stream)) = input.split_first() else { return };
    assert_eq!(receive(stream, usize::from(size) + 1), receive(stream, MAX_PIECE_BYTES));
});
