//! Bodies that are made while they are sent. Making one holds packs in memory, so only a few are
//! under way, and a reader that has stopped gives up its turn when none is free.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::message::Producer;

const AT_ONCE: usize = 8;
const PIECE: usize = 256 << 10;

pub(super) struct Downloads {
    turns: Arc<Semaphore>,
    /// How long a reader may take nothing before it counts as stopped.
    stall: Duration,
}

impl Downloads {
    pub(super) fn new(stall: Duration) -> Self {
        Self {
            turns: Arc::new(Semaphore::new(AT_ONCE)),
            stall,
        }
    }

    pub(super) async fn in_turn(&self, produce: Producer) -> Body {
        self.start(produce, self.turns.clone().acquire_owned().await.ok())
    }

    /// For a producer that holds next to no memory.
    pub(super) fn at_once(&self, produce: Producer) -> Body {
        self.start(produce, None)
    }

    fn start(&self, produce: Producer, turn: Option<OwnedSemaphorePermit>) -> Body {
        let (sender, mut pieces) = mpsc::channel(2);
        let (signal, taken) = sync_channel(1);
        let mut pipe = Pipe {
            pieces: sender.clone(),
            taken,
            turn,
            stall: self.stall,
        };
        std::thread::spawn(move || {
            let outcome = produce(&mut pipe);
            drop(pipe);
            // An error breaks the connection, so that half a file is not taken for the whole.
            if let Err(error) = outcome {
                let _ = sender.blocking_send(Err(io::Error::other(error)));
            }
        });
        Body::from_stream(futures_util::stream::poll_fn(move |context| {
            pieces.poll_recv(context).map(|piece| {
                let _ = signal.try_send(());
                piece
            })
        }))
    }
}

struct Pipe {
    pieces: mpsc::Sender<io::Result<Bytes>>,
    /// Told whenever the connection takes a piece.
    taken: Receiver<()>,
    turn: Option<OwnedSemaphorePermit>,
    stall: Duration,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE)];
        loop {
            match self.pieces.try_reserve() {
                Ok(place) => {
                    place.send(Ok(Bytes::copy_from_slice(piece)));
                    return Ok(piece.len());
                }
                Err(TrySendError::Closed(())) => return Err(io::ErrorKind::BrokenPipe.into()),
                Err(TrySendError::Full(())) => {}
            }
            let has_stopped = self.taken.recv_timeout(self.stall).is_err();
            if has_stopped
                && self
                    .turn
                    .as_ref()
                    .is_some_and(|turn| turn.semaphore().available_permits() == 0)
            {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
