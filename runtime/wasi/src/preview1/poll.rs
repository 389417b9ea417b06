//! The clocks, and `poll_oneoff`.

use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};
use wasmtime_wasi::p1::types::{
    Clockid, Errno, Event, EventFdReadwrite, Eventrwflags, Eventtype, Subclockflags, Subscription, SubscriptionU,
};

use super::Guest;
use crate::stdio::would_block;

impl Guest {
    pub(super) fn now(&self, clock: Clockid) -> Duration {
        match clock {
            Clockid::Realtime => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            // Go takes a zero for a broken clock.
            Clockid::Monotonic => self.began.elapsed() + Duration::from_secs(1),
            // The program has a thread to itself.
            Clockid::ProcessCputimeId | Clockid::ThreadCputimeId => {
                clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
            }
        }
    }

    /// Waits until at least one of them has happened.
    pub(super) fn wait(&self, subscriptions: &[Subscription]) -> Vec<Event> {
        let deadlines = Vec::from_iter(subscriptions.iter().map(|subscription| self.deadline(&subscription.u)));
        loop {
            let now = self.now(Clockid::Monotonic);
            let mut events = Vec::new();
            let mut awaited = Vec::new();
            for (Subscription { userdata, u: what }, deadline) in subscriptions.iter().zip(&deadlines) {
                let (type_, descriptor) = match what {
                    SubscriptionU::Clock(_) if *deadline > Some(now) => continue,
                    SubscriptionU::Clock(_) => (Eventtype::Clock, None),
                    SubscriptionU::FdRead(on) => (Eventtype::FdRead, Some(self.descriptors.get(on.file_descriptor))),
                    SubscriptionU::FdWrite(on) => (Eventtype::FdWrite, Some(self.descriptors.get(on.file_descriptor))),
                };
                let waitable = descriptor.as_ref().and_then(|found| found.as_ref().ok()?.waitable());
                if type_ == Eventtype::FdRead && would_block(waitable) {
                    awaited.extend(waitable.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)));
                    continue;
                }
                let error = if matches!(descriptor, Some(Err(_))) { Errno::Badf } else { Errno::Success };
                let fd_readwrite = EventFdReadwrite { nbytes: 1, flags: Eventrwflags::empty() };
                events.push(Event { userdata: *userdata, error, type_, fd_readwrite });
            }
            if !events.is_empty() {
                return events;
            }
            let timeout = deadlines.iter().flatten().min().and_then(|first| Timespec::try_from(*first - now).ok());
            // Whatever ends the wait, all is looked at again.
            let _ = poll(&mut awaited, timeout.as_ref());
        }
    }

    /// On the monotonic clock.
    fn deadline(&self, subscription: &SubscriptionU) -> Option<Duration> {
        let SubscriptionU::Clock(clock) = subscription else { return None };
        let is_absolute = clock.flags.contains(Subclockflags::SUBSCRIPTION_CLOCK_ABSTIME);
        let origin = if is_absolute { self.now(clock.id) } else { Duration::ZERO };
        Some(self.now(Clockid::Monotonic) + Duration::from_nanos(clock.timeout).saturating_sub(origin))
    }
}
