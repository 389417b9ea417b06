//! Messages and descriptors over a Unix stream socket.
//!
//! A frame is the payload's length (four bytes), the number of descriptors (one byte), and the
//! payload in postcard's encoding. The descriptors travel with the frame's first byte.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{MAX_KEPT_OUTPUT_BYTES, MAX_VALUE_BYTES, MB};

pub const MAX_DESCRIPTORS: usize = 32;
/// Room for the largest result: a value, and the text that shows it.
const MAX_PAYLOAD_BYTES: usize = MAX_VALUE_BYTES + MAX_KEPT_OUTPUT_BYTES + MB;
const HEADER_BYTES: usize = 5;
const ANCILLARY_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));

fn malformed(why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

/// A message on its way out.
pub struct Outgoing<'fd> {
    bytes: Vec<u8>,
    sent: usize,
    descriptors: &'fd [BorrowedFd<'fd>],
}

impl<'fd> Outgoing<'fd> {
    pub fn new(message: &impl Serialize, descriptors: &'fd [BorrowedFd<'fd>]) -> io::Result<Self> {
        let mut bytes = postcard::to_extend(message, vec![0; HEADER_BYTES]).map_err(malformed)?;
        let length = bytes.len() - HEADER_BYTES;
        if length > MAX_PAYLOAD_BYTES || descriptors.len() > MAX_DESCRIPTORS {
            return Err(rustix::io::Errno::TOOBIG.into());
        }
        bytes[..4].copy_from_slice(&(length as u32).to_le_bytes());
        bytes[4] = descriptors.len() as u8;
        Ok(Self { bytes, sent: 0, descriptors })
    }

    /// Sends the rest. After `WouldBlock`, call it again.
    pub fn send(&mut self, socket: impl AsFd) -> io::Result<()> {
        while self.sent < self.bytes.len() {
            let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
            let mut ancillary = SendAncillaryBuffer::new(&mut space);
            if self.sent == 0 && !self.descriptors.is_empty() {
                ancillary.push(SendAncillaryMessage::ScmRights(self.descriptors));
            }
            let rest = [IoSlice::new(&self.bytes[self.sent..])];
            self.sent += rustix::io::retry_on_intr(|| {
                rustix::net::sendmsg(&socket, &rest, &mut ancillary, SendFlags::NOSIGNAL)
            })?;
        }
        Ok(())
    }
}

/// What has arrived and has not been taken. It is bounded whatever the other end sends.
#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    descriptors: VecDeque<OwnedFd>,
}

impl Inbox {
    /// The next frame's length with its header, once the header is here.
    fn frame_length(&self) -> io::Result<Option<usize>> {
        let Some(&[a, b, c, d, _]) = self.bytes[self.start..self.end].first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        match u32::from_le_bytes([a, b, c, d]) as usize {
            length @ ..=MAX_PAYLOAD_BYTES => Ok(Some(HEADER_BYTES + length)),
            length => Err(malformed(format!("a message of {length} bytes"))),
        }
    }

    pub fn has_message(&self) -> io::Result<bool> {
        Ok(self.frame_length()?.is_some_and(|length| length <= self.end - self.start))
    }

    /// Reads once. The end of the stream is `UnexpectedEof`.
    pub fn fill(&mut self, socket: impl AsFd, flags: RecvFlags) -> io::Result<()> {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let wanted = self.frame_length()?.unwrap_or(0).max(self.end + 16 * 1024);
        if self.bytes.len() < wanted {
            self.bytes.resize(wanted, 0);
        }
        let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let mut free = [IoSliceMut::new(&mut self.bytes[self.end..])];
        let received = rustix::io::retry_on_intr(|| {
            rustix::net::recvmsg(&socket, &mut free, &mut ancillary, flags | RecvFlags::CMSG_CLOEXEC)
        })?;
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.descriptors.extend(descriptors);
            }
        }
        if self.descriptors.len() > 2 * MAX_DESCRIPTORS {
            return Err(malformed("descriptors that belong to no message"));
        }
        self.end += received.bytes;
        match received.bytes {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    /// Takes the message that `has_message` announced.
    pub fn take<'a, T: Deserialize<'a>>(&'a mut self) -> io::Result<(T, Vec<OwnedFd>)> {
        let length = self.frame_length()?.filter(|length| *length <= self.end - self.start);
        let frame = &self.bytes[self.start..][..length.ok_or_else(|| malformed("half a message"))?];
        self.start += frame.len();
        let count = usize::from(frame[4]);
        if count > self.descriptors.len() {
            // The kernel drops descriptors that the receiver has no room for.
            return Err(rustix::io::Errno::MFILE.into());
        }
        let descriptors = self.descriptors.drain(..count).collect();
        Ok((postcard::from_bytes(&frame[HEADER_BYTES..]).map_err(malformed)?, descriptors))
    }
}

/// The blocking end of a channel.
pub struct Channel {
    socket: UnixStream,
    inbox: Inbox,
}

impl Channel {
    pub fn new(socket: impl Into<UnixStream>) -> Self {
        Self { socket: socket.into(), inbox: Inbox::default() }
    }

    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        Outgoing::new(message, descriptors)?.send(&self.socket)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<(T, Vec<OwnedFd>)> {
        while !self.inbox.has_message()? {
            self.inbox.fill(&self.socket, RecvFlags::empty())?;
        }
        self.inbox.take()
    }

    /// Whether bytes have been read from the socket and not yet taken.
    pub fn holds_input(&self) -> bool {
        self.inbox.start < self.inbox.end
    }

    /// A message that has already arrived, if there is one.
    pub fn try_receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        while !self.inbox.has_message()? {
            match self.inbox.fill(&self.socket, RecvFlags::DONTWAIT) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                filled => filled?,
            }
        }
        self.inbox.take().map(Some)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
