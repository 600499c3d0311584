//! Running a command as if Nests were not there: its stdin, its terminal, its signals and its status.

use std::process::ExitStatus;

use nests_engine::secrets::OutputBuffer;

pub(crate) struct Ran {
    pub status: ExitStatus,
    pub interrupted: bool,
    pub output: OutputBuffer,
}

/// With `all_to_stderr`, stdout stays free for a JSON result.
#[cfg(not(unix))]
pub(crate) fn relay(
    mut command: std::process::Command,
    all_to_stderr: bool,
) -> std::io::Result<Ran> {
    use std::io::{self, Write as _};
    let result = command.stdin(std::process::Stdio::inherit()).output()?;
    if all_to_stderr {
        io::stderr().write_all(&result.stdout)?
    } else {
        io::stdout().write_all(&result.stdout)?
    }
    io::stderr().write_all(&result.stderr)?;
    let mut output = OutputBuffer::default();
    [result.stdout, result.stderr]
        .iter()
        .for_each(|bytes| output.push(bytes));
    Ok(Ran {
        status: result.status,
        interrupted: false,
        output,
    })
}

#[cfg(not(unix))]
impl Ran {
    pub(crate) fn exit_code(&self) -> i32 {
        self.status.code().unwrap_or(1)
    }

    pub(crate) fn pass_on_signal(_: ExitStatus) {}
}

#[cfg(unix)]
pub(crate) use unix::relay;

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::io::{self, IsTerminal as _, Read as _, Write as _};
    use std::os::fd::{AsFd as _, OwnedFd};
    use std::os::unix::fs::MetadataExt as _;
    use std::os::unix::process::ExitStatusExt as _;
    use std::process::{Command, ExitStatus, Stdio};
    use std::sync::Mutex;
    use std::sync::atomic::{AtomicBool, Ordering};

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::process::{Pid, Signal, kill_process};
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    use rustix::termios::{
        OptionalActions, OutputModes, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize,
    };
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    use super::{OutputBuffer, Ran};

    const PIPE: usize = 1 << 20;
    /// Small enough to stay in the processor's cache.
    const BUFFER: usize = 64 << 10;

    /// What the command writes to, and where that goes on to.
    struct Channel {
        from: File,
        to: File,
    }

    impl Channel {
        /// A terminal gets a pseudo-terminal in its place, so that the command keeps its colours.
        fn open(to: File) -> io::Result<(Self, OwnedFd)> {
            if !to.is_terminal() {
                let (from, end) = io::pipe()?;
                #[cfg(target_os = "linux")]
                let _ = rustix::pipe::fcntl_setpipe_size(&from, PIPE);
                return Ok((
                    Self {
                        from: OwnedFd::from(from).into(),
                        to,
                    },
                    end.into(),
                ));
            }
            let from = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
            rustix::io::fcntl_setfd(&from, rustix::io::FdFlags::CLOEXEC)?;
            grantpt(&from).and_then(|()| unlockpt(&from))?;
            let flags =
                rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
            let end = rustix::fs::open(
                ptsname(&from, Vec::new())?,
                flags,
                rustix::fs::Mode::empty(),
            )?;
            // The real terminal translates line ends, so this one must not.
            let mut modes = tcgetattr(&to)?;
            modes.output_modes.remove(OutputModes::OPOST);
            tcsetattr(&end, OptionalActions::Now, &modes)?;
            tcsetwinsize(&end, tcgetwinsize(&to)?)?;
            Ok((
                Self {
                    from: from.into(),
                    to,
                },
                end,
            ))
        }

        fn pump(mut self, output: &Mutex<OutputBuffer>, exited: &AtomicBool) {
            let mut buffer = vec![0; BUFFER];
            let mut since_exit = 0;
            loop {
                let has_exited = exited.load(Ordering::SeqCst);
                let ready = poll(
                    &mut [PollFd::new(&self.from, PollFlags::IN)],
                    Some(&Timespec {
                        tv_sec: 0,
                        tv_nsec: 20_000_000,
                    }),
                );
                if has_exited && (ready == Ok(0) || since_exit > 2 * PIPE) {
                    // Something that it left running still holds the stream, and should keep it.
                    let _ = Command::new("cat")
                        .stdin(self.from)
                        .stdout(self.to)
                        .stderr(Stdio::null())
                        .spawn();
                    return;
                }
                if ready.is_ok_and(|count| count > 0) {
                    // Closing our end passes a closed pipe on to the command.
                    let Ok(read @ 1..) = self.from.read(&mut buffer) else {
                        return;
                    };
                    output
                        .lock()
                        .unwrap_or_else(|poisoned| poisoned.into_inner())
                        .push(&buffer[..read]);
                    since_exit += if has_exited { read } else { 0 };
                    if self.to.write_all(&buffer[..read]).is_err() {
                        return;
                    }
                }
            }
        }
    }

    pub(crate) fn relay(mut command: Command, all_to_stderr: bool) -> io::Result<Ran> {
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let stdout = if all_to_stderr {
            stderr.try_clone()?
        } else {
            io::stdout().as_fd().try_clone_to_owned()?.into()
        };
        let identity = |file: &File| file.metadata().map(|meta| (meta.dev(), meta.ino()));
        // Two streams that lead to one place share a channel, which keeps their order.
        let shared = identity(&stdout)? == identity(&stderr)?;
        let (first, end) = Channel::open(stdout)?;
        let (second, error_end) = if shared {
            (None, end.try_clone()?)
        } else {
            Channel::open(stderr).map(|(channel, end)| (Some(channel), end))?
        };
        let channels: Vec<_> = [first].into_iter().chain(second).collect();
        let terminals = channels
            .iter()
            .filter(|channel| channel.to.is_terminal())
            .map(|channel| Ok((channel.from.try_clone()?, channel.to.try_clone()?)));
        let terminals = terminals.collect::<io::Result<Vec<_>>>()?;

        let mut signals = SignalsInfo::<WithOrigin>::new([
            SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH,
        ])?;
        let mut child = command.stdout(end).stderr(error_end).spawn()?;
        drop(command);
        let pid = Pid::from_child(&child);
        let output = Mutex::default();
        let exited = AtomicBool::new(false);
        let interrupted = AtomicBool::new(false);
        let status = std::thread::scope(|scope| {
            for channel in channels {
                scope.spawn(|| channel.pump(&output, &exited));
            }
            // Polled, since Codex's sandbox forbids the socket write that would wake a blocked listener.
            let listener = scope.spawn(|| {
                while !exited.load(Ordering::SeqCst) {
                    std::thread::park_timeout(std::time::Duration::from_millis(20));
                    for origin in signals.pending() {
                        for (ours, real) in &terminals {
                            let _ = tcgetwinsize(real).and_then(|size| tcsetwinsize(ours, size));
                        }
                        interrupted.fetch_or(
                            matches!(origin.signal, SIGINT | SIGTERM | SIGHUP | SIGQUIT),
                            Ordering::SeqCst,
                        );
                        // What the terminal sends reaches the command by itself.
                        if let Some(signal) = Signal::from_named_raw(origin.signal)
                            .filter(|_| origin.process.is_some() && !exited.load(Ordering::SeqCst))
                        {
                            let _ = kill_process(pid, signal);
                        }
                    }
                }
            });
            let status = child.wait();
            exited.store(true, Ordering::SeqCst);
            listener.thread().unpark();
            status
        })?;
        let output = output
            .into_inner()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        let was_stopped = status
            .signal()
            .and_then(Signal::from_named_raw)
            .is_some_and(|signal| {
                [
                    Signal::INT,
                    Signal::TERM,
                    Signal::HUP,
                    Signal::KILL,
                    Signal::PIPE,
                ]
                .contains(&signal)
            });
        Ok(Ran {
            status,
            interrupted: interrupted.into_inner() || was_stopped,
            output,
        })
    }

    impl Ran {
        /// As a shell reports it.
        pub(crate) fn exit_code(&self) -> i32 {
            self.status
                .code()
                .unwrap_or(128 + self.status.signal().unwrap_or(0))
        }

        /// Dies as the command did, so that a calling shell stops its loop. A crash is not repeated.
        pub(crate) fn pass_on_signal(status: ExitStatus) {
            if let Some(signal @ (SIGINT | SIGTERM | SIGHUP)) = status.signal() {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    }
}
