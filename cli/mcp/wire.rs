//! The lines between the client and the MCP library. The library drops a line that it cannot parse
//! and refuses a batch, so here every request is made readable or is answered with an error.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::ClientJsonRpcMessage;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{
    self, AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader, DuplexStream,
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

/// The library's own limit. It answers a longer request with an error.
const MAX_LINE: u64 = 16 << 20;
/// How long the calls in progress may take once the input has ended. The library allows seconds.
const LAST_ANSWERS: Duration = Duration::from_secs(60);
const BUFFER: usize = 64 << 10;

/// The library's end of stdio, and a task that ends when all its answers are written.
pub(super) fn stdio() -> ((DuplexStream, DuplexStream), JoinHandle<io::Result<()>>) {
    let (to_library, requests) = io::duplex(BUFFER);
    let (answers, from_library) = io::duplex(BUFFER);
    let (sender, mut lines) = unbounded_channel::<Option<String>>();
    let outbox = Outbox {
        batches: Arc::default(),
        lines: sender,
    };
    tokio::spawn(pass_requests(to_library, outbox.clone()));
    tokio::spawn(pass_answers(from_library, outbox));
    let written = tokio::spawn(async move {
        let mut stdout = io::stdout();
        while let Some(Some(line)) = lines.recv().await {
            stdout.write_all((line + "\n").as_bytes()).await?;
            stdout.flush().await?;
        }
        Ok(())
    });
    ((requests, answers), written)
}

async fn pass_requests(mut library: DuplexStream, outbox: Outbox) -> io::Result<()> {
    let mut stdin = BufReader::new(io::stdin());
    let mut is_too_long = false;
    loop {
        let mut bytes = Vec::new();
        let mut limited = (&mut stdin).take(MAX_LINE);
        if limited.read_until(b'\n', &mut bytes).await? == 0 {
            outbox.until_answered().await;
            return Ok(());
        }
        let is_ended = bytes.ends_with(b"\n");
        if is_too_long || (!is_ended && bytes.len() as u64 == MAX_LINE) {
            is_too_long = !is_ended;
            library.write_all(&bytes).await?;
            continue;
        }
        let line = without_half_characters(&String::from_utf8_lossy(&bytes));
        for message in outbox.accept(line.trim_start_matches('\u{feff}').trim()) {
            library.write_all((message + "\n").as_bytes()).await?;
        }
    }
}

async fn pass_answers(library: DuplexStream, outbox: Outbox) {
    let mut lines = BufReader::new(library).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        outbox.send(line);
    }
    let _ = outbox.lines.send(None);
}

/// JavaScript can cut a string inside an emoji, and writes the half as an escape that is no
/// character. Each becomes the replacement character.
fn without_half_characters(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut whole = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        whole += &rest[..at];
        rest = &rest[at..];
        let (kept, length) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (&rest[..12], 12),
            (Some(0xD800..0xE000), _) => ("\u{fffd}", 6),
            _ if rest.starts_with(r"\\") => (r"\\", 2),
            _ => (r"\", 1),
        };
        whole += kept;
        rest = &rest[length..];
    }
    whole + rest
}

/// The requests of one line.
#[derive(Default)]
struct Batch {
    /// They came as a list, and their answers go as one.
    is_list: bool,
    /// The ids of the requests that have no answer yet.
    waiting: Vec<Value>,
    answers: Vec<String>,
}

/// What goes to the client. The answers to a batch are held until they can go as one.
#[derive(Clone)]
struct Outbox {
    batches: Arc<Mutex<Vec<Batch>>>,
    /// `None` ends the output.
    lines: UnboundedSender<Option<String>>,
}

impl Outbox {
    fn batches(&self) -> MutexGuard<'_, Vec<Batch>> {
        self.batches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The messages in `line` that the library can read. The others are answered here.
    fn accept(&self, line: &str) -> Vec<String> {
        let listed = serde_json::from_str::<Vec<&RawValue>>(line).unwrap_or_default();
        let is_list = !listed.is_empty();
        let mut messages: Vec<_> = listed.into_iter().map(RawValue::get).collect();
        // Text that is no JSON has no id to answer.
        if !is_list && serde_json::from_str::<&RawValue>(line).is_ok() {
            messages.push(line);
        }
        let mut batch = Batch {
            is_list,
            ..Batch::default()
        };
        let mut readable = Vec::new();
        for message in messages {
            let envelope = Envelope::of(message);
            match serde_json::from_str::<ClientJsonRpcMessage>(message) {
                Ok(parsed) => {
                    if let ClientJsonRpcMessage::Request(_) = parsed {
                        batch.waiting.push(envelope.id);
                    } else if let Some(id) = envelope.cancelled {
                        self.settle(&id, None);
                    }
                    readable.push(message.to_owned());
                }
                Err(_) if envelope.wants_no_answer => {}
                Err(_) => batch.answers.push(invalid_request(&envelope.id)),
            }
        }
        let mut batches = self.batches();
        batches.push(batch);
        self.release(&mut batches);
        readable
    }

    async fn until_answered(&self) {
        let start = Instant::now();
        while !self.batches().is_empty() && start.elapsed() < LAST_ANSWERS {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    fn send(&self, line: String) {
        let envelope = Envelope::of(&line);
        if envelope.has_method || !self.settle(&envelope.id, Some(&line)) {
            let _ = self.lines.send(Some(line));
        }
    }

    /// Returns whether a batch was waiting for `id`. A request that was cancelled gets no answer.
    fn settle(&self, id: &Value, answer: Option<&str>) -> bool {
        let mut batches = self.batches();
        let Some(batch) = batches.iter_mut().find(|batch| batch.waiting.contains(id)) else {
            return false;
        };
        batch.waiting.retain(|other| other != id);
        batch.answers.extend(answer.map(Into::into));
        self.release(&mut batches);
        true
    }

    fn release(&self, batches: &mut Vec<Batch>) {
        for batch in batches.extract_if(.., |batch| batch.waiting.is_empty()) {
            if !batch.answers.is_empty() {
                let mut line = batch.answers.join(",");
                if batch.is_list {
                    line = format!("[{line}]");
                }
                let _ = self.lines.send(Some(line));
            }
        }
    }
}

/// What can be read of a message whose parameters may be beyond the parser.
struct Envelope {
    id: Value,
    has_method: bool,
    /// It is a notification, or itself an answer.
    wants_no_answer: bool,
    /// The request that it takes back.
    cancelled: Option<Value>,
}

impl Envelope {
    fn of(message: &str) -> Self {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(message).unwrap_or_default();
        let has = |name: &str| fields.contains_key(name);
        let read = |name: &str| serde_json::from_str::<Value>(fields.get(name)?.get()).ok();
        let mut cancelled = None;
        if read("method").is_some_and(|method| method == "notifications/cancelled") {
            cancelled = read("params").map(|params| params["requestId"].clone());
        }
        Self {
            id: read("id").unwrap_or_default(),
            has_method: has("method"),
            wants_no_answer: (has("method") && !has("id")) || has("result") || has("error"),
            cancelled,
        }
    }
}

fn invalid_request(id: &Value) -> String {
    let error = json!({"code": -32600, "message": "Invalid request"});
    json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_characters_are_replaced() {
        for (json, text) in [
            (r#""a\ud83c""#, "a\u{fffd}"),
            (r#""\udf89\ud83c\ud83c\udf89""#, "\u{fffd}\u{fffd}🎉"),
            (r#""\\ud83c \u00e9\n é""#, "\\ud83c é\n é"),
        ] {
            let read: String = serde_json::from_str(&without_half_characters(json)).unwrap();
            assert_eq!(read, text);
        }
        assert_eq!(without_half_characters(r"\uéé\"), r"\uéé\");
    }
}
