//! S3 as Amazon's own clients configure it, against a stand-in that shows what it is asked.

use std::sync::{Arc, Mutex};

use super::wire::{Wire, answer};
use crate::support::{Machine, World};

const EMPTY: &str = "<ListBucketResult></ListBucketResult>";

/// A bucket that answers as `reply` does to each request's first line and authorization.
struct Bucket {
    wire: Wire,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Bucket {
    fn start(reply: impl Fn(&str, usize) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let asked = Arc::new(Mutex::new(Vec::new()));
        let log = asked.clone();
        let wire = Wire::start(move |request, _| {
            let seen = format!("{} {}", request.lines[0], request.header("authorization"));
            let mut log = log.lock().unwrap();
            log.push(seen.clone());
            reply(&seen, log.len())
        });
        Self { wire, asked }
    }

    fn last(&self) -> String {
        self.asked.lock().unwrap().last().unwrap().clone()
    }

    /// A clone that looks for Nests under `prefix`, with keys in its variables.
    fn clone(&self, world: &World, prefix: &str) -> Machine {
        let machine = world.clone("a").with("AWS_ENDPOINT_URL", &self.wire.url);
        machine.ok(&[
            "remote",
            "add",
            "--user",
            "team",
            &format!("s3://bucket/{prefix}"),
        ]);
        machine
            .with("AWS_ACCESS_KEY_ID", "variable")
            .with("AWS_SECRET_ACCESS_KEY", "x")
    }
}

fn state(machine: &Machine) -> String {
    machine.nests(&["status"]).stdout
}

#[test]
fn a_profile_gives_keys_a_process_and_a_region_unless_variables_do() {
    let world = World::new();
    let bucket = Bucket::start(|_, _| answer("200 OK", "", EMPTY));
    let a = bucket.clone(&world, "team");
    a.sh(r#"mkdir ~/.aws; printf '[default]\r\naws_access_key_id = filed\r\naws_secret_access_key = x\r\n' > ~/.aws/credentials
echo '{"Version": 1, "AccessKeyId": "given", "SecretAccessKey": "x"}' > ~/given
printf '[profile work]\nregion = eu-north-1\ncredential_process = cat %s\n[profile role]\nrole_arn = x\n' ~/given > ~/.aws/config"#);
    let keyless = a.with("AWS_ACCESS_KEY_ID", "").with("AWS_PROFILE", "");
    for (machine, signed) in [
        (&a, "=variable/"),
        (&keyless, "=filed/"),
        (&keyless.with("AWS_PROFILE", "work"), "=given/"),
    ] {
        assert!(
            state(machine).starts_with("No accessible"),
            "{}",
            state(machine)
        );
        assert!(bucket.last().contains(signed));
    }
    assert!(bucket.last().contains("/eu-north-1/s3/"));
    assert!(state(&keyless.with("AWS_PROFILE", "role")).contains("export-credentials"));
}

#[test]
fn a_wrong_region_is_corrected_and_a_timeout_is_tried_again() {
    let world = World::new();
    let bucket = Bucket::start(
        |asked, number| match (asked.contains("/ap-south-1/s3/"), number) {
            (false, _) => answer(
                "301 Moved",
                "x-amz-bucket-region: ap-south-1\r\n",
                "<Error><Code>PermanentRedirect</Code></Error>",
            ),
            (true, 2) => answer(
                "400 Bad Request",
                "",
                "<Error><Code>RequestTimeout</Code></Error>",
            ),
            (true, _) => answer("200 OK", "", EMPTY),
        },
    );
    assert!(state(&bucket.clone(&world, "team")).starts_with("No accessible"));
}

#[test]
fn a_web_page_is_no_empty_bucket() {
    let world = World::new();
    let bucket = Bucket::start(|_, _| answer("200 OK", "", "<html><body>Sign in</body></html>"));
    assert!(state(&bucket.clone(&world, "team")).starts_with("Nest status unknown"));
}

#[test]
fn a_prefix_is_taken_as_typed_unless_format_1_put_a_nest_under_its_encoding() {
    const OLD: &str = "<ListBucketResult><Contents><Key>my%2520dir/slugs/a/b</Key><Size>0</Size>\
<LastModified>2026-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>";
    for (listing, asked) in [
        (EMPTY, "prefix=my+dir%2Ffingerprints"),
        (OLD, "prefix=my%252520dir%2Ffingerprints"),
    ] {
        let world = World::new();
        let bucket = Bucket::start(move |asked, _| {
            answer(
                "200 OK",
                "",
                if asked.contains("slugs") {
                    listing
                } else {
                    EMPTY
                },
            )
        });
        state(&bucket.clone(&world, "my dir"));
        assert!(bucket.last().contains(asked), "{}", bucket.last());
    }
}
