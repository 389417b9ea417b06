//! One command in the environment. It has a shell to itself for as long as it runs.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use run_code_policy::quote;
use run_code_protocol::command::ExitStatus;
use tokio::io::WriteHalf;

use crate::frames::Piece;
use crate::pool::Pool;
use crate::shell::Shell;
use crate::{Connection, Resize, Result, TerminalSize, shell_call, terminal};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// Linux's bound on one argument.
const MAX_ARGUMENT_BYTES: usize = 128 * 1024;

#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program, then its arguments.
    pub argv: Vec<String>,
    /// `None` is where the environment's shells start.
    pub cwd: Option<String>,
    /// The whole environment. `None` is the environment's own.
    pub env: Option<Vec<(String, String)>>,
    /// Without this, it reads the null device.
    pub has_stdin: bool,
    pub umask: Option<u32>,
    /// Files of the environment, by descriptor. 0 is read, and the others are appended to.
    pub files: Vec<(usize, String)>,
}

impl Command {
    pub fn shell(script: &str) -> Self {
        Self { argv: vec!["sh".into(), "-c".into(), script.into()], ..Self::default() }
    }

    /// Writes the calls of `prelude.sh` that start it, or fails with an errno.
    fn script(&self, env: &[(String, String)]) -> std::result::Result<String, i32> {
        let (program, arguments) = self.argv.split_first().ok_or(libc::ENOENT)?;
        let variables = Vec::from_iter(env.iter().map(|(name, value)| format!("{name}={value}")));
        if self.argv.iter().chain(&variables).any(|word| word.len() >= MAX_ARGUMENT_BYTES) {
            return Err(libc::E2BIG);
        }
        let path = env.iter().rfind(|(name, _)| name == "PATH").map(|(_, value)| value.as_str());
        let candidates = match program.contains('/') {
            true => vec![program.clone()],
            false => (path.unwrap_or(DEFAULT_PATH).split(':'))
                .map(|directory| format!("{}/{program}", if directory.is_empty() { "." } else { directory }))
                .collect(),
        };
        let mut lines = Vec::from_iter(self.cwd.iter().map(|cwd| shell_call("enter", &[cwd])));
        lines.push(shell_call("find_program", &candidates));
        lines.extend(self.files.iter().map(|(number, file)| shell_call("redirect", &[&number.to_string(), file])));
        lines.extend(self.umask.map(|mask| format!("umask {:o}", mask & 0o777)));
        // A program is told the name that it was called by, where `env` can find it by that name.
        let program = match path {
            _ if program.contains('=') => r#"/bin/sh -c 'exec "$0" "$@"' "$file""#.to_owned(),
            Some(_) => quote::shell(program),
            None => r#""$file""#.to_owned(),
        };
        lines.push(format!("{} {}", shell_call("launch env -i --", &variables), shell_call(&program, arguments)));
        Some(lines.join("\n")).filter(|script| !script.contains('\0')).ok_or(libc::EINVAL)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum ProcessEvent {
    Stdout(Bytes),
    Stderr(Bytes),
    /// Output may follow. An end by `SIGINT` or `SIGPIPE` is told as a shell tells it: 128 and the number.
    Exited(ExitStatus),
}

/// Dropping it disconnects, but does not end the process.
pub struct Process {
    pub pid: i32,
    /// Shut it down to end the input.
    pub stdin: Option<WriteHalf<Connection>>,
    /// This resizes its terminal, if it has one.
    pub resize: Option<Resize>,
    shell: Option<Shell>,
    pool: Arc<Pool>,
}

impl Process {
    /// The inner error is the errno of a command that could not start.
    pub(crate) async fn start(
        pool: &Arc<Pool>,
        command: &Command,
        env: &[(String, String)],
    ) -> Result<std::result::Result<Self, i32>> {
        let script = match command.script(env) {
            Ok(script) => script,
            Err(errno) => return Ok(Err(errno)),
        };
        let mut shell = pool.take().await?;
        // What a command leaves unread of its input must never be taken for a script.
        let rest = if command.has_stdin { "; exit" } else { " </dev/null" };
        shell.send((shell_call("start", &[script]) + rest).as_bytes()).await?;
        Self::until_started(pool, shell, command.has_stdin).await
    }

    /// Starts a command whose three standard streams are a new terminal. All its output comes as `Stdout`.
    /// The terminal's shell has the variable `tag`, and lives on until it is killed.
    pub(crate) async fn start_in_terminal(
        pool: &Arc<Pool>,
        command: &Command,
        env: &[(String, String)],
        tag: &str,
        size: TerminalSize,
    ) -> Result<std::result::Result<Self, i32>> {
        let script = match command.script(env) {
            Ok(script) => script,
            Err(errno) => return Ok(Err(errno)),
        };
        let (mut shell, resize) = terminal::open(&*pool.backend, tag, size).await?;
        shell.send_through_terminal(&shell_call("start_in_terminal", &[script])).await?;
        Ok(Self::until_started(pool, shell, true).await?.map(|process| Self { resize: Some(resize), ..process }))
    }

    async fn until_started(
        pool: &Arc<Pool>,
        mut shell: Shell,
        has_stdin: bool,
    ) -> Result<std::result::Result<Self, i32>> {
        let mut errno = libc::EAGAIN;
        loop {
            match shell.next_frame().await? {
                (b'P', pid) => {
                    let pid = pid.parse().map_err(|_| shell.lost("it has no /proc"))?;
                    // Until now the shell was reading ahead, and would have taken the command's input.
                    let stdin = shell.input.take_if(|_| has_stdin);
                    return Ok(Ok(Self { pid, stdin, resize: None, shell: Some(shell), pool: pool.clone() }));
                }
                (b'F', number) => errno = number.parse().unwrap_or(errno),
                (b'.', _) if has_stdin => return Ok(Err(errno)),
                (b'.', _) => {
                    pool.give_back(shell);
                    return Ok(Err(errno));
                }
                _ => {}
            }
        }
    }

    /// Gives the next event, or `None` once it has exited and its outputs are closed. Nothing is lost if this is
    /// cancelled.
    pub async fn next(&mut self) -> Result<Option<ProcessEvent>> {
        let Some(shell) = &mut self.shell else { return Ok(None) };
        Ok(Some(match shell.next().await? {
            Piece::Bytes(bytes) => ProcessEvent::Stdout(bytes),
            Piece::Frame(b'E', text) => {
                ProcessEvent::Stderr(BASE64_STANDARD.decode(text).map_err(|error| shell.lost(error))?.into())
            }
            Piece::Frame(b'X', text) => {
                ProcessEvent::Exited(ending(&text).ok_or_else(|| shell.lost("no exit status"))?)
            }
            Piece::Frame(..) => {
                self.shell.take().into_iter().for_each(|shell| self.pool.give_back(shell));
                return Ok(None);
            }
        }))
    }
}

fn ending(text: &str) -> Option<ExitStatus> {
    let code = text.trim_end_matches(" signal").parse().ok()?;
    Some(if code > 128 && text.ends_with("signal") { ExitStatus::Signal(code - 128) } else { ExitStatus::Code(code) })
}
