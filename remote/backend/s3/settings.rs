//! Credentials, region and endpoint, from the variables and from the profile in `~/.aws`.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_config::credential_process::CredentialProcessProvider;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials as _;
use aws_types::os_shim_internal::{Env, Fs};
use nests_engine::Result;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};

use crate::backend::{failed, unknown};

/// The sets of variables that are credentials by themselves.
const CREDENTIALS: [&[&str]; 4] = [
    &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &[
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    ],
];

pub(super) struct Settings {
    pub builder: AmazonS3Builder,
    pub endpoint: Option<String>,
    pub ca_bundle: Option<String>,
}

/// A variable that is empty counts as unset, as CI and Gemini CLI leave one that way.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The client panics on a value that cannot go into a header or a URL.
pub(super) fn require_plain(name: &str, value: &str) -> Result<()> {
    if value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(unknown(format!(
        "{name} holds a space, a line end or a character beyond ASCII"
    ))
    .with_hint("Set it again, without that."))
}

impl Settings {
    /// The variables go before the profile, as for Amazon's own clients.
    pub(super) async fn read() -> Result<Self> {
        let name = variable("AWS_PROFILE").unwrap_or("default".into());
        let profiles = aws_config::profile::load(
            &Fs::real(),
            &Env::real(),
            &Default::default(),
            Some(name.clone().into()),
        )
        .await;
        let profiles = profiles.map_err(|cause| {
            failed(cause)
                .about("the AWS profiles")
                .with_hint("Mend the file in ~/.aws.")
        })?;
        let setting = |key: &str| {
            profiles
                .get(key)
                .filter(|value| !value.is_empty())
                .map(str::to_owned)
        };

        let mut builder = AmazonS3Builder::new();
        if let Some(region) = setting("region").filter(|_| variable("AWS_DEFAULT_REGION").is_none())
        {
            require_plain("the profile's region", &region)?;
            builder = builder.with_region(region);
        }
        for (name, _) in std::env::vars_os() {
            let name = name.to_string_lossy();
            if name.starts_with("AWS_")
                && let Some(value) = variable(&name)
                && let Ok(key) = name.to_ascii_lowercase().parse::<AmazonS3ConfigKey>()
            {
                if ["_ID", "_TOKEN", "_REGION"]
                    .iter()
                    .any(|ending| name.ends_with(ending))
                {
                    require_plain(&name, &value)?;
                }
                builder = builder.with_config(key, value);
            }
        }

        let is_set = |names: &&[&str]| names.iter().all(|name| variable(name).is_some());
        // Left to itself, a client without credentials would ask the cloud metadata address.
        let wants_instance_role = variable("AWS_EC2_METADATA_DISABLED")
            .is_some_and(|value| value.eq_ignore_ascii_case("false"));
        if !CREDENTIALS.iter().any(is_set) {
            let keys = setting("aws_access_key_id").zip(setting("aws_secret_access_key"));
            let source = match (setting("role_arn"), keys, setting("credential_process")) {
                (None, Some((id, secret)), _) => Some(Source::Keys(Credentials::new(
                    id,
                    secret,
                    setting("aws_session_token"),
                    None,
                    "profile",
                ))),
                (None, None, Some(command)) => Some(Source::Process(command)),
                _ if wants_instance_role => None,
                _ => {
                    let error = unknown(format!(
                        "there are no S3 credentials in the variables or in the profile {name}"
                    ));
                    return Err(error.with_hint(
"Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or for an instance's role, AWS_EC2_METADATA_DISABLED=false. \
For SSO or an assumed role, name a profile with: credential_process = aws configure export-credentials --profile NAME",
));
                }
            };
            if let Some(source) = source {
                builder = builder.with_credentials(Arc::new(source));
            }
        }

        let endpoint = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]
            .into_iter()
            .find_map(variable)
            .or(setting("endpoint_url"));
        if let Some(endpoint) = &endpoint {
            let is_valid = url::Url::parse(endpoint).is_ok_and(|url| {
                url.scheme().starts_with("http") && !endpoint.contains(char::is_whitespace)
            });
            if !is_valid {
                return Err(unknown("AWS_ENDPOINT_URL is not an http(s) URL")
                    .with_hint("Correct or unset it."));
            }
            builder = builder
                .with_allow_http(endpoint.starts_with("http://"))
                .with_endpoint(endpoint);
        }
        Ok(Self {
            builder,
            endpoint,
            ca_bundle: variable("AWS_CA_BUNDLE").or(setting("ca_bundle")),
        })
    }
}

/// A profile's credentials.
#[derive(Debug)]
enum Source {
    Keys(Credentials),
    Process(String),
}

/// What a process last gave, since a command connects several times and it may ask for a touch or a code.
static LAST_GIVEN: Mutex<Option<(String, Credentials)>> = Mutex::new(None);

impl Source {
    async fn credentials(&self) -> Result<Credentials> {
        let command = match self {
            Self::Keys(keys) => return Ok(keys.clone()),
            Self::Process(command) => command,
        };
        let soon = SystemTime::now() + Duration::from_secs(60);
        let last = LAST_GIVEN.lock().ok().and_then(|last| last.clone());
        if let Some((_, known)) = last
            .filter(|(last, known)| last == command && known.expiry().is_none_or(|end| end > soon))
        {
            return Ok(known);
        }
        let given = CredentialProcessProvider::new(command.clone())
            .provide_credentials()
            .await;
        let given = given.map_err(|cause| failed(cause).about("credential_process"))?;
        if let Ok(mut last) = LAST_GIVEN.lock() {
            *last = Some((command.clone(), given.clone()));
        }
        Ok(given)
    }

    async fn for_signing(&self) -> Result<AwsCredential> {
        let given = self.credentials().await?;
        require_plain(
            "the profile's key",
            &[
                given.access_key_id(),
                given.session_token().unwrap_or_default(),
            ]
            .concat(),
        )?;
        Ok(AwsCredential {
            key_id: given.access_key_id().into(),
            secret_key: given.secret_access_key().into(),
            token: given.session_token().map(Into::into),
        })
    }
}

#[async_trait::async_trait]
impl CredentialProvider for Source {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let credential = self.for_signing().await.map(Arc::new);
        credential.map_err(|error| object_store::Error::Generic {
            store: "S3",
            source: error.to_string().into(),
        })
    }
}
