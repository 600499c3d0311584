//! A listener that bounds how many connections are open, and how long one may stay silent.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::extract::connect_info::Connected;
use axum::serve::{IncomingStream, Listener};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep};

const CONNECTIONS: usize = 512;

pub(super) struct Bounded {
    listener: TcpListener,
    slots: Arc<Semaphore>,
    patience: Duration,
}

impl Bounded {
    pub(super) fn new(listener: std::net::TcpListener, patience: Duration) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        // The standard library's queue of 128 drops connections in a burst.
        #[cfg(unix)]
        let listener =
            tokio::net::TcpSocket::from_std_stream(std::os::fd::OwnedFd::from(listener).into())
                .listen(4096)?;
        #[cfg(not(unix))]
        let listener = TcpListener::from_std(listener)?;
        Ok(Self {
            listener,
            slots: Arc::new(Semaphore::new(CONNECTIONS)),
            patience,
        })
    }
}

impl Listener for Bounded {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        let slot = self.slots.clone().acquire_owned().await.ok();
        let (stream, peer) = Listener::accept(&mut self.listener).await;
        let _ = stream.set_nodelay(true);
        let silence = Box::pin(tokio::time::sleep(self.patience));
        (
            Connection {
                stream,
                patience: self.patience,
                silence,
                slot,
            },
            peer,
        )
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

#[derive(Clone)]
pub(super) struct Peer {
    pub address: IpAddr,
    slots: Option<Arc<Semaphore>>,
}

impl Peer {
    /// Idle connections may take only half of the slots. If they took all, clients that each hold some
    /// and wait for one more would wait for each other.
    pub(super) fn may_stay_connected(&self) -> bool {
        self.slots
            .as_ref()
            .is_some_and(|slots| slots.available_permits() >= CONNECTIONS / 2)
    }
}

impl Connected<IncomingStream<'_, Bounded>> for Peer {
    fn connect_info(stream: IncomingStream<'_, Bounded>) -> Self {
        let slots = stream
            .io()
            .slot
            .as_ref()
            .map(|slot| slot.semaphore().clone());
        Self {
            address: stream.remote_addr().ip(),
            slots,
        }
    }
}

pub(super) struct Connection {
    stream: TcpStream,
    patience: Duration,
    silence: Pin<Box<Sleep>>,
    slot: Option<OwnedSemaphorePermit>,
}

impl Connection {
    fn watch<T>(
        &mut self,
        context: &mut Context,
        progress: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if progress.is_ready() {
            self.silence.as_mut().reset(Instant::now() + self.patience);
            return progress;
        }
        self.silence
            .as_mut()
            .poll(context)
            .map(|()| Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let progress = Pin::new(&mut self.stream).poll_read(context, buffer);
        self.watch(context, progress)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let progress = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watch(context, progress)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
