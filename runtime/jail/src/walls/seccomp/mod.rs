//! System call filters: a list of refusals for the whole jail, and a list of permissions for the worker.

mod commands;
mod worker;

use std::collections::BTreeMap;
use std::io;

use run_code_protocol::sockets::SocketWalls;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::Step;

/// The low 32 bits of an argument, by its index.
#[derive(Clone, Copy)]
enum Argument {
    Is(u8, i32),
    IsNot(u8, i32),
    /// Under the mask, its bits are the value's.
    Masked {
        index: u8,
        mask: i32,
        value: i32,
    },
}

/// A system call, with what must all be true of its arguments. A call may be listed several times.
type Match = (libc::c_long, Vec<Argument>);

/// What is left of a socket's type without its flags.
const SOCKET_TYPE_MASK: i32 = 0xf;
const REFUSE: SeccompAction = SeccompAction::Errno(libc::EPERM as u32);

pub fn is_available() -> bool {
    // SAFETY: a null program changes nothing; a kernel that has filters fails on reading it.
    let status = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, 0usize) };
    status == -1 && io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT)
}

/// `has_datagrams` says whether a Unix socket may be one for datagrams.
pub fn restrict_commands(sockets: SocketWalls, has_datagrams: bool) -> io::Result<()> {
    install(commands::refused(sockets, has_datagrams), REFUSE, SeccompAction::Allow)
}

pub fn restrict_worker() -> io::Result<()> {
    install(worker::allowed(), SeccompAction::Allow, REFUSE)
}

fn condition(argument: Argument) -> Result<SeccompCondition, seccompiler::BackendError> {
    let unsigned = |value: i32| u64::from(value.cast_unsigned());
    let (index, test, value) = match argument {
        Argument::Is(index, value) => (index, SeccompCmpOp::Eq, value),
        Argument::IsNot(index, value) => (index, SeccompCmpOp::Ne, value),
        Argument::Masked { index, mask, value } => (index, SeccompCmpOp::MaskedEq(unsigned(mask)), value),
    };
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, unsigned(value))
}

fn install(matches: Vec<Match>, on_match: SeccompAction, otherwise: SeccompAction) -> io::Result<()> {
    let compile = || {
        let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
        for (call, arguments) in matches {
            let alternatives = rules.entry(call).or_default();
            if !arguments.is_empty() {
                alternatives.push(SeccompRule::new(arguments.into_iter().map(condition).collect::<Result<_, _>>()?)?);
            }
        }
        BpfProgram::try_from(SeccompFilter::new(rules, otherwise, on_match, std::env::consts::ARCH.try_into()?)?)
    };
    let program = [&unfilterable_calls()[..], &compile().step("compile a seccomp filter")?].concat();
    seccompiler::apply_filter(&program).step("apply seccomp")
}

/// Says "no such call" to `clone3`, whose flags a filter cannot see, so that libc falls back on
/// `clone`; and to the x32 calls, which are the same calls under other numbers.
fn unfilterable_calls() -> [sock_filter; 4] {
    const X32_BIT: u32 = 0x4000_0000;
    let instruction = |code: u32, jt, jf, k| sock_filter { code: code as u16, jt, jf, k };
    [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 0, X32_BIT),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 0, 1, libc::SYS_clone3 as u32),
        instruction(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
