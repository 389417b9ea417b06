//! What nothing in a jail may do. All else is allowed, since commands are any program.

use libc::*;
use run_code_protocol::sockets::{Internet, SocketWalls, UnixSockets};

use super::Argument::{Is, IsNot, Masked};
use super::{Match, SOCKET_TYPE_MASK};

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

pub fn refused(sockets: SocketWalls, has_unix_datagrams: bool) -> Vec<Match> {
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
    if sockets.unix != UnixSockets::Refused {
        families.push(AF_UNIX);
    }
    // A datagram socket can send to any path with no `connect`, even when it is one of a pair.
    for call in [SYS_socket, SYS_socketpair].into_iter().filter(|_| !has_unix_datagrams) {
        refused.extend([SOCK_DGRAM, SOCK_RAW].map(|kind| (call, vec![Is(0, AF_UNIX), of_type(kind)])));
    }
    if sockets.internet != Internet::Refused {
        families.extend([AF_INET, AF_INET6]);
    }
    refused.push((SYS_socket, families.into_iter().map(|family| IsNot(0, family)).collect()));

    // The broker makes each connection, so there must be no way round `connect`.
    if matches!(sockets.internet, Internet::Restricted | Internet::Judged) {
        let has_datagrams = sockets.internet == Internet::Judged;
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
