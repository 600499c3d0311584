//! An S3 bucket as a backend. It needs nothing but put, get, list and delete.

mod settings;
mod wire;

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use nests_engine::object::random_hex;
use nests_engine::store::{Backend, MAX_FILE, Publish};
use nests_engine::{Error, ErrorKind, Result};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::signer::Signer as _;
use object_store::{ObjectStore as _, ObjectStoreExt as _, RetryConfig};
use reqwest::Method;

use self::settings::Settings;
use self::wire::{Wire, element};
use super::{PARALLEL, Patience, Readers, failed, unknown};

/// How often a request that was throttled is tried again.
const RETRIES: usize = 6;

pub(crate) struct S3Backend {
    builder: AmazonS3Builder,
    wire: Wire,
    as_configured: AmazonS3,
    /// For the region that the bucket turned out to be in.
    redirected: OnceLock<AmazonS3>,
    prefix: String,
    patience: Patience,
    runtime: Option<tokio::runtime::Runtime>,
}

fn failure(error: object_store::Error) -> Error {
    let text = error.to_string();
    match element(&text, "Code") {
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

fn as_folder(prefix: &str) -> String {
    let parts = prefix.split('/').filter(|part| !part.is_empty());
    parts.map(|part| format!("{part}/")).collect()
}

impl S3Backend {
    pub(crate) fn new(bucket: &str, prefix: &str, patience: Patience) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build();
        let runtime = runtime.map_err(|cause| {
            ErrorKind::Io
                .error(format!("cannot start threads: {cause}"))
                .caused_by(cause)
        })?;
        let settings = runtime.block_on(Settings::read())?;
        let wire = Wire::new(&settings)?;
        let retry = RetryConfig {
            max_retries: RETRIES,
            retry_timeout: patience.allowance(0),
            ..RetryConfig::default()
        };
        let builder = settings
            .builder
            .with_bucket_name(bucket)
            .with_retry(retry)
            .with_disable_bulk_delete(true)
            .with_http_connector(wire.clone());
        let mut backend = Self {
            as_configured: builder.clone().build().map_err(failure)?,
            redirected: OnceLock::new(),
            builder,
            wire,
            prefix: as_folder(prefix),
            patience,
            runtime: Some(runtime),
        };
        // Format 1 encoded a prefix twice, and a Nest that it put there stays there.
        let mut url = url::Url::parse("s3://bucket").map_err(failed)?;
        url.set_path(prefix);
        let encoded = as_folder(Path::from(url.path()).as_ref());
        if encoded != backend.prefix {
            let typed = std::mem::replace(&mut backend.prefix, encoded);
            if backend.list("slugs/")?.is_empty() {
                backend.prefix = typed;
            }
        }
        Ok(backend)
    }

    fn store(&self) -> &AmazonS3 {
        self.redirected.get().unwrap_or(&self.as_configured)
    }

    /// Does `work`, and once more if its failure has shown that the bucket is in another region.
    fn in_its_region<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        let was_redirected = self.redirected.get().is_some();
        let done = work();
        let Some(region) = self
            .wire
            .region
            .get()
            .filter(|_| done.is_err() && !was_redirected)
        else {
            return done;
        };
        let store = self
            .builder
            .clone()
            .with_region(region)
            .build()
            .map_err(failure)?;
        self.redirected.get_or_init(|| store);
        work()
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
            .store()
            .signed_url(Method::GET, &path, Duration::from_secs(1));
        let mut url = self.wait(async { signing.await.map_err(failure) })?;
        url.set_query(None);
        let refused = Readers::behind_credentials_at(url.as_str());
        let not_known = |why| Readers::Unknown(format!("asked without credentials, {why}"));

        let mut attempt = 0;
        loop {
            let request = self
                .wire
                .client
                .get(url.clone())
                .timeout(self.patience.silence);
            let status = match self.wait(async { Ok(request.send().await) })? {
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
        match self.within(0, self.store().get(&self.path(name)?)).await? {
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
        let request = self.store().put(&path, bytes.clone().into());
        self.within(bytes.len() as u64, request)
            .await?
            .map_err(failure)?;
        Ok(())
    }

    async fn remove(&self, name: &str) -> Result<()> {
        match self
            .within(0, self.store().delete(&self.path(name)?))
            .await?
        {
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
        self.in_its_region(|| {
            self.wait(async {
                let mut files = self.store().list(Some(&self.path(prefix)?));
                let mut names = Vec::new();
                while let Some(file) = self.within(0, files.try_next()).await?.map_err(failure)? {
                    if let Some(name) = file.location.as_ref().strip_prefix(&self.prefix) {
                        names.push(name.into());
                    }
                }
                Ok(names)
            })
        })
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        self.in_its_region(|| {
            self.wait(
                stream::iter(names)
                    .map(|name| self.get(name))
                    .buffered(PARALLEL)
                    .try_collect(),
            )
        })
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        self.in_its_region(|| {
            for stage in &batch.stages {
                let uploads = stream::iter(stage).map(|(name, bytes)| self.upload(name, bytes));
                self.wait(uploads.buffer_unordered(PARALLEL).try_collect::<()>())?;
            }
            let removals = stream::iter(&batch.deletes).map(|name| self.remove(name));
            self.wait(removals.buffer_unordered(PARALLEL).try_collect())
        })
    }
}
