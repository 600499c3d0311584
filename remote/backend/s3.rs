//! An S3 bucket as a backend. It needs nothing but put, get, list and delete.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use nests_engine::object::random_hex;
use nests_engine::store::{Backend, MAX_FILE, Publish};
use nests_engine::{Error, ErrorKind, Result};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::signer::Signer as _;
use object_store::{ClientConfigKey, ObjectStore as _, ObjectStoreExt as _, RetryConfig};
use reqwest::Method;

use super::{
    PARALLEL, Patience, Readers, bypasses_proxy, failed, http_client, install_tls, unknown,
};

/// How often a request that was throttled is tried again.
const RETRIES: usize = 6;

pub(crate) struct S3Backend {
    store: AmazonS3,
    prefix: String,
    patience: Patience,
    runtime: Option<tokio::runtime::Runtime>,
}

fn failure(error: object_store::Error) -> Error {
    let text = error.to_string();
    let code = text
        .split_once("<Code>")
        .and_then(|(_, rest)| rest.split_once('<'))
        .map(|(code, _)| code);
    match code {
        Some("NoSuchBucket") => unknown("the bucket does not exist")
            .with_hint("Create it, or check its name and AWS_ENDPOINT_URL."),
        // The body of such an answer repeats the access key.
        Some(
            code @ ("InvalidAccessKeyId"
            | "SignatureDoesNotMatch"
            | "AccessDenied"
            | "ExpiredToken"
            | "InvalidToken"),
        ) => unknown(format!("S3 refused the credentials ({code})"))
            .with_hint("Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."),
        Some(code) => unknown(format!(
            "S3 answered {}",
            nests_engine::text::one_line(code, 60)
        )),
        None => failed(error),
    }
}

/// A variable that is empty counts as unset, since Gemini CLI passes one that way to an MCP server.
fn builder_from_environment() -> AmazonS3Builder {
    let mut builder = AmazonS3Builder::new();
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("AWS_")
            && let Some(value) = variable(&name)
            && let Ok(key) = name.to_ascii_lowercase().parse::<AmazonS3ConfigKey>()
        {
            builder = builder.with_config(key, value);
        }
    }
    builder
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Left to itself, a client without credentials would ask the cloud metadata address.
fn require_credentials() -> Result<()> {
    const WAYS: [&[&str]; 4] = [
        &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
        &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
        &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
        &[
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        ],
    ];
    let is_set = |names: &&[&str]| names.iter().all(|name| variable(name).is_some());
    let wants_instance_role = variable("AWS_EC2_METADATA_DISABLED")
        .is_some_and(|value| value.eq_ignore_ascii_case("false"));
    if WAYS.iter().any(is_set) || wants_instance_role {
        return Ok(());
    }
    let hint = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or for an instance's role, AWS_EC2_METADATA_DISABLED=false.";
    Err(unknown("there are no S3 credentials").with_hint(hint))
}

/// The client panics on a value that cannot go into a header or a URL.
fn refuse_garbled_variables() -> Result<()> {
    for name in [
        "AWS_ACCESS_KEY_ID",
        "AWS_SESSION_TOKEN",
        "AWS_TOKEN",
        "AWS_REGION",
        "AWS_DEFAULT_REGION",
    ] {
        if variable(name).is_some_and(|value| !value.bytes().all(|byte| byte.is_ascii_graphic())) {
            let error = unknown(format!(
                "{name} holds a space, a line end or a character beyond ASCII"
            ));
            return Err(error.with_hint("Set it again, without that."));
        }
    }
    Ok(())
}

impl S3Backend {
    pub(crate) fn new(bucket: &str, prefix: &str, patience: Patience) -> Result<Self> {
        require_credentials()?;
        refuse_garbled_variables()?;
        install_tls();
        let retry = RetryConfig {
            max_retries: RETRIES,
            retry_timeout: patience.allowance(0),
            ..RetryConfig::default()
        };
        let mut builder = builder_from_environment()
            .with_bucket_name(bucket)
            .with_retry(retry)
            .with_disable_bulk_delete(true)
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "15m");
        if let Some(endpoint) = variable("AWS_ENDPOINT_URL_S3")
            .or(variable("AWS_ENDPOINT_URL"))
            .or(variable("AWS_ENDPOINT"))
        {
            let is_valid = url::Url::parse(&endpoint).is_ok_and(|url| {
                url.scheme().starts_with("http") && !endpoint.contains(char::is_whitespace)
            });
            if !is_valid {
                return Err(unknown("AWS_ENDPOINT_URL is not an http(s) URL")
                    .with_hint("Correct or unset it."));
            }
            if bypasses_proxy(&endpoint) {
                // The client has no switch for that, but a proxy of its own replaces the system's.
                builder = builder
                    .with_proxy_url(&endpoint)
                    .with_proxy_excludes("*,0.0.0.0/0,::/0");
            }
            builder = builder
                .with_allow_http(endpoint.starts_with("http://"))
                .with_endpoint(endpoint);
        }
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build();
        let runtime = runtime.map_err(|cause| {
            ErrorKind::Io
                .error(format!("cannot start threads: {cause}"))
                .caused_by(cause)
        })?;
        let prefix = if prefix.is_empty() {
            String::new()
        } else {
            format!("{}/", Path::from(prefix))
        };
        Ok(Self {
            store: builder.build().map_err(failure)?,
            prefix,
            patience,
            runtime: Some(runtime),
        })
    }

    /// Puts an empty file into the bucket, and tries to read it without credentials. A bucket that
    /// serves its files to anyone often refuses to list them, so nothing less would show it.
    pub(crate) fn readers(&self) -> Result<Readers> {
        // Some servers make a bucket for whoever writes to one that is missing.
        self.list("nests/probe/")?;
        let name = format!("nests/probe/{}", random_hex::<8>());
        self.put(&name, Bytes::new())?;
        let readers = self.read_anonymously(&name);
        self.delete(vec![name])?;
        readers
    }

    fn read_anonymously(&self, name: &str) -> Result<Readers> {
        let path = self.path(name)?;
        let signing = self
            .store
            .signed_url(Method::GET, &path, Duration::from_secs(1));
        let mut url = self.wait(async { signing.await.map_err(failure) })?;
        url.set_query(None);
        let refused = Readers::behind_credentials_at(url.as_str());
        let not_known = |why| Readers::Unknown(format!("asked without credentials, {why}"));
        let client = http_client(url.as_str(), self.patience)?;
        let mut attempt = 0;
        loop {
            let status = match client.get(url.clone()).send() {
                Ok(answer) => answer.status(),
                Err(cause) if cause.is_connect() || cause.is_timeout() => {
                    return Ok(not_known(failed(cause).to_string()));
                }
                // It has just answered a signed request, and hangs up on one that is not.
                Err(_) => return Ok(refused),
            };
            match status.as_u16() {
                200..=299 => return Ok(Readers::Anyone),
                // The file is there, so even "not found" is a refusal.
                400 | 401 | 403 | 404 => return Ok(refused),
                429 | 500.. if attempt < RETRIES => attempt += 1,
                _ => return Ok(not_known(format!("it answered {status}"))),
            }
            std::thread::sleep(Duration::from_millis(10 << attempt));
        }
    }

    fn path(&self, name: &str) -> Result<Path> {
        Path::parse(format!("{}{name}", self.prefix))
            .map_err(|cause| ErrorKind::Invalid.error(cause.to_string()).caused_by(cause))
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime
            .as_ref()
            .ok_or_else(|| unknown("it is shutting down"))?
            .block_on(work)
    }

    async fn within<T>(&self, bytes: u64, request: impl Future<Output = T>) -> Result<T> {
        let allowance = self.patience.allowance(bytes).max(Duration::from_millis(1));
        tokio::time::timeout(allowance, request)
            .await
            .map_err(|_| unknown("it did not answer in time"))
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        match self.within(0, self.store.get(&self.path(name)?)).await? {
            Ok(file) if file.meta.size > MAX_FILE => Ok(Some(Bytes::new())),
            Ok(file) => self
                .within(file.meta.size, file.bytes())
                .await?
                .map(Some)
                .map_err(failure),
            Err(error @ object_store::Error::NotFound { .. })
                if !error.to_string().contains("NoSuchBucket") =>
            {
                Ok(None)
            }
            Err(error) => Err(failure(error)),
        }
    }

    async fn upload(&self, name: &str, bytes: &Bytes) -> Result<()> {
        let path = self.path(name)?;
        let request = self.store.put(&path, bytes.clone().into());
        self.within(bytes.len() as u64, request)
            .await?
            .map_err(failure)?;
        Ok(())
    }

    async fn remove(&self, name: &str) -> Result<()> {
        match self.within(0, self.store.delete(&self.path(name)?)).await? {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => other.map_err(failure),
        }
    }
}

impl Drop for S3Backend {
    /// Waiting would mean waiting for a name lookup that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Backend for S3Backend {
    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        self.wait(async {
            let mut files = self.store.list(Some(&self.path(prefix)?));
            let mut names = Vec::new();
            while let Some(file) = self.within(0, files.try_next()).await?.map_err(failure)? {
                if let Some(name) = file.location.as_ref().strip_prefix(&self.prefix) {
                    names.push(name.into());
                }
            }
            Ok(names)
        })
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        self.wait(
            stream::iter(names)
                .map(|name| self.get(name))
                .buffered(PARALLEL)
                .try_collect(),
        )
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        for stage in &batch.stages {
            let uploads = stream::iter(stage).map(|(name, bytes)| self.upload(name, bytes));
            self.wait(uploads.buffer_unordered(PARALLEL).try_collect::<()>())?;
        }
        let removals = stream::iter(&batch.deletes).map(|name| self.remove(name));
        self.wait(removals.buffer_unordered(PARALLEL).try_collect())
    }
}
