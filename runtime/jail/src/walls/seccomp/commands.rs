//! What nothing in a jail may do. All else is allowed, since commands are any program.

use libc::*;

use super::Argument::{Is, IsNot, Masked};
use super::{Match, SOCKET_TYPE_MASK};

#[derive(Clone, Copy)]
pub enum Internet {
    Any,
    /// The broker makes each connection, so there must be no way round `connect` and Landlock.
    ByBroker,
    /// The only protocol that Landlock can hold to a port.
    TcpOnly,
    None,
}

#[derive(Clone, Copy)]
pub struct Sockets {
    pub internet: Internet,
    /// False where no other wall can keep a Unix socket from reaching the host's.
    pub unix: bool,
}

const NEVER: &[c_long] = &[
    // Does I/O, sockets included, out of this filter's sight.
    SYS_io_uring_setup,
    SYS_io_uring_enter,
    SYS_io_uring_register,
    // The user's keyrings hold secrets, and belong to no namespace.
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    // Large parts of the kernel that everyday work does not need.
    SYS_bpf,
    SYS_perf_event_open,
    SYS_userfaultfd,
    SYS_setns,
    SYS_syslog,
];

pub fn refused(sockets: Sockets) -> Vec<Match> {
    let has = |index, flag| vec![Masked { index, mask: flag, value: flag }];
    let of_type = |kind| Masked { index: 1, mask: SOCKET_TYPE_MASK, value: kind };
    let mut refused = Vec::from_iter(NEVER.iter().map(|call| (*call, Vec::new())));
    refused.extend([
        // A new user namespace would bring capabilities back.
        (SYS_unshare, has(0, CLONE_NEWUSER)),
        (SYS_clone, has(0, CLONE_NEWUSER)),
        // A low enough limit would end the init before it has cleaned up.
        (SYS_prlimit64, vec![Is(0, rustix::process::getpid().as_raw_pid())]),
        // Typing into a terminal that was given as standard input.
        (SYS_ioctl, vec![Is(1, TIOCSTI as i32)]),
        (SYS_ioctl, vec![Is(1, TIOCLINUX as i32)]),
    ]);

    // Other families, vsock for one, are not held by a network namespace. Netlink lists interfaces.
    let mut families = vec![AF_NETLINK];
    if sockets.unix {
        families.push(AF_UNIX);
    } else {
        // A datagram socket can send to any path, even when it is one of a pair.
        refused.extend([SOCK_DGRAM, SOCK_RAW].map(|kind| (SYS_socketpair, vec![of_type(kind)])));
    }
    if !matches!(sockets.internet, Internet::None) {
        families.extend([AF_INET, AF_INET6]);
    }
    refused.push((SYS_socket, families.into_iter().map(|family| IsNot(0, family)).collect()));

    if matches!(sockets.internet, Internet::TcpOnly | Internet::ByBroker) {
        let has_datagrams = matches!(sockets.internet, Internet::ByBroker);
        for family in [AF_INET, AF_INET6] {
            let is_refused = |kind: &i32| *kind != SOCK_STREAM && !(has_datagrams && *kind == SOCK_DGRAM);
            let other_types = (0..=SOCKET_TYPE_MASK).filter(is_refused);
            refused.extend(other_types.map(|kind| (SYS_socket, vec![Is(0, family), of_type(kind)])));
            refused.push((SYS_socket, vec![Is(0, family), of_type(SOCK_STREAM), IsNot(2, 0), IsNot(2, IPPROTO_TCP)]));
        }
        // TCP Fast Open connects without `connect`.
        refused.extend(
            [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)]
                .map(|(call, flags)| (call, has(flags, MSG_FASTOPEN))),
        );
    }
    refused
}
