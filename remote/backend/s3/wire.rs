//! The HTTP client under the S3 client, which sees the answers that that one would misread.

use std::sync::{Arc, OnceLock};

use nests_engine::{AtPath as _, Result};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::StatusCode;

use super::settings::Settings;
use crate::backend::{bypasses_proxy, failed, install_tls, unknown};

#[derive(Clone, Debug)]
pub(super) struct Wire {
    pub client: reqwest::Client,
    /// Where the bucket is, once a refusal has said so.
    pub region: Arc<OnceLock<String>>,
}

impl Wire {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        install_tls();
        let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let endpoint = settings.endpoint.as_deref().unwrap_or_default();
        if endpoint.starts_with("http://") && std::env::var_os("AWS_ROLE_ARN").is_none() {
            // A slim container has no certificates to load.
            builder = builder.tls_certs_only([]);
        } else if let Some(file) = &settings.ca_bundle {
            let authorities = reqwest::Certificate::from_pem_bundle(&std::fs::read(file).at(file)?)
                .unwrap_or_default();
            if authorities.is_empty() {
                return Err(unknown(format!("{file} holds no certificate"))
                    .with_hint("Correct or unset AWS_CA_BUNDLE."));
            }
            builder = builder.tls_certs_only(authorities);
        }
        if bypasses_proxy(endpoint) {
            builder = builder.no_proxy();
        }
        Ok(Self {
            client: builder.build().map_err(failed)?,
            region: Arc::default(),
        })
    }
}

impl HttpConnector for Wire {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

/// What the first such element of an XML answer holds.
pub(super) fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

#[async_trait::async_trait]
impl HttpService for Wire {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request
            .uri()
            .query()
            .is_some_and(|query| query.contains("list-type="));
        let response = self.client.call(request).await?;
        if response.status().is_success() && !is_listing {
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        let bytes = body.bytes().await?;
        let text = String::from_utf8_lossy(&bytes);
        if head.status.is_success() && !text.contains("<ListBucketResult") {
            let cause = std::io::Error::other(
                "its answer is not that of an S3 server; it may be a sign-in page",
            );
            return Err(HttpError::new(HttpErrorKind::Decode, cause));
        }
        let named = head
            .headers
            .get("x-amz-bucket-region")
            .and_then(|region| region.to_str().ok());
        if let Some(region) = named
            .or(element(&text, "Region"))
            .filter(|_| matches!(head.status.as_u16(), 301 | 307 | 400))
            && region
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            self.region.get_or_init(|| region.into());
        }
        // Amazon's own clients try these again.
        if matches!(
            element(&text, "Code"),
            Some("RequestTimeout" | "RequestTimeoutException" | "Throttling" | "OperationAborted")
        ) {
            head.status = StatusCode::SERVICE_UNAVAILABLE;
        }
        Ok(HttpResponse::from_parts(head, bytes.into()))
    }
}
