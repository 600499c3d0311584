//! Running git against a remote, so that it can neither hang nor ask for a password.

use std::io::{Read, Write as _};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use crate::error::{ErrorKind, Result};

/// How long a remote may stay silent: `NESTS_TIMEOUT` seconds, or 15.
pub fn longest_silence() -> Duration {
    let seconds = std::env::var("NESTS_TIMEOUT")
        .ok()
        .and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.map_or(15, std::num::NonZeroU16::get).into())
}

/// Ends the command and all that it started once `is_too_long` says so of its silence.
pub fn run_transport(
    mut command: Command,
    input: Vec<u8>,
    is_too_long: impl Fn(Duration) -> bool,
) -> Result<Output> {
    command
        .stdin(Stdio::piped())
        .env("SSH_ASKPASS_REQUIRE", "never")
        .env("GCM_INTERACTIVE", "never");
    isolate(&mut command);
    let mut child = command.spawn().map_err(|cause| {
        ErrorKind::Git
            .error(format!("cannot run git: {cause}"))
            .caused_by(cause)
    })?;
    let (sender, pieces) = channel();
    let mut stdin = child.stdin.take();
    std::thread::spawn(move || stdin.as_mut().map(|stdin| stdin.write_all(&input)));
    forward(child.stdout.take(), 0, sender.clone());
    forward(child.stderr.take(), 1, sender);

    let mut streams = [Vec::new(), Vec::new()];
    let mut open = [true, true];
    let mut last_heard = Instant::now();
    while open.contains(&true) {
        match pieces.recv_timeout(Duration::from_millis(25)) {
            Ok((stream, bytes)) => {
                open[stream] = !bytes.is_empty();
                streams[stream].extend(bytes);
                last_heard = Instant::now();
            }
            // An SSH master that git started may hold stderr open long after git has finished.
            Err(RecvTimeoutError::Timeout)
                if !open[0] && child.try_wait().is_ok_and(|status| status.is_some()) =>
            {
                break;
            }
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {}
        }
        if is_too_long(last_heard.elapsed()) {
            kill_all(&mut child);
            return Err(ErrorKind::Unknown.error("it did not answer in time"));
        }
    }
    let status = child.wait().map_err(|cause| {
        ErrorKind::Git
            .error(format!("cannot wait for git: {cause}"))
            .caused_by(cause)
    })?;
    let [stdout, stderr] = streams;
    Ok(Output {
        status,
        stdout,
        stderr,
    })
}

/// An empty piece marks the end.
fn forward(
    stream: Option<impl Read + Send + 'static>,
    number: usize,
    sender: Sender<(usize, Vec<u8>)>,
) {
    let Some(mut stream) = stream else { return };
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = stream.read(&mut buffer) {
            let _ = sender.send((number, buffer[..read].to_vec()));
        }
        let _ = sender.send((number, Vec::new()));
    });
}

/// In a session of its own there is no terminal for SSH to prompt on, and one signal ends it all.
#[cfg(unix)]
#[allow(unsafe_code)]
fn isolate(command: &mut Command) {
    let start_session = || {
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM))?;
        Ok(())
    };
    // SAFETY: between fork and exec it makes plain system calls, and neither allocates nor locks.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, start_session) };
}

#[cfg(not(unix))]
fn isolate(_: &mut Command) {}

fn kill_all(child: &mut Child) {
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::KILL,
    );
    let _ = child.kill();
    let _ = child.wait();
}
