//! A small HTTP server on loopback, to stand before a real one and count, cut or refuse requests.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

pub(crate) struct Request {
    /// The request line, then the headers.
    pub lines: Vec<String>,
    pub body: Vec<u8>,
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let mut request = Self {
            lines: lines.collect(),
            body: Vec::new(),
        };
        request.lines.first()?;
        request.body = vec![0; request.header("content-length").parse().unwrap_or(0)];
        reader.read_exact(&mut request.body).ok().map(|()| request)
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        let mut headers = self.lines.iter().filter_map(|line| line.split_once(": "));
        headers
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map_or("", |(_, value)| value)
    }

    /// The answer of git, started by `backend`, for the repositories in `root`.
    pub(crate) fn pass_to_git(&self, mut backend: Command, root: &Path) -> Vec<u8> {
        let words: Vec<_> = self.lines[0].split(' ').collect();
        let (path, query) = words[1].split_once('?').unwrap_or((words[1], ""));
        backend
            .arg("http-backend")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        backend.env("GIT_PROJECT_ROOT", root).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "me"),
            ("REQUEST_METHOD", words[0]),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", self.header("content-type")),
            ("HTTP_CONTENT_ENCODING", self.header("content-encoding")),
        ]);
        let mut backend = backend.spawn().unwrap();
        let _ = backend.stdin.take().unwrap().write_all(&self.body);
        let answer = backend.wait_with_output().unwrap().stdout;
        [b"HTTP/1.1 200 OK\r\nConnection: close\r\n", &answer[..]].concat()
    }

    /// The answer of the server at `url`.
    pub(crate) fn forward(&self, url: &str) -> Vec<u8> {
        let mut server = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        let head = format!("{}\r\nConnection: close\r\n\r\n", self.lines.join("\r\n"));
        let _ = server.write_all(&[head.as_bytes(), &self.body].concat());
        // Not simply to the end: SeaweedFS keeps a connection open after it refuses a request.
        let mut reader = BufReader::new(server);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).is_ok_and(|read| read > 0)
        {
        }
        let lowered = head.to_lowercase();
        let length = lowered
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut answer = head.into_bytes();
        let _ = reader
            .take(length.unwrap_or(u64::MAX))
            .read_to_end(&mut answer);
        answer
    }
}

/// `headers` are whole lines.
pub(crate) fn answer(status: &str, headers: &str, body: &str) -> Vec<u8> {
    format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\n{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .into()
}

pub(crate) struct Wire {
    pub url: String,
    requests: Arc<AtomicUsize>,
}

impl Wire {
    /// `handle` is given each request and its number, from 0. An empty answer cuts the connection.
    pub(crate) fn start(
        handle: impl Fn(&Request, usize) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let wire = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let handle = Arc::new(handle);
        let requests = wire.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let handle = handle.clone();
                let requests = requests.clone();
                std::thread::spawn(move || {
                    if let Some(request) = Request::read(&stream) {
                        let _ = stream.write_all(&handle(&request, requests.fetch_add(1, SeqCst)));
                    }
                });
            }
        });
        wire
    }

    /// How many requests came since this was last asked. Numbering starts again.
    pub(crate) fn take_count(&self) -> usize {
        self.requests.swap(0, SeqCst)
    }
}
