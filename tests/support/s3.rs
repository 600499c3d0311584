//! A real S3 server on loopback: SeaweedFS.

use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Background, Machine, World, eventually, tool};

const ACCESS_KEY: &str = "nests-test";
const SECRET_KEY: &str = "not-a-real-key";
const PARTS: [&str; 4] = ["master", "volume", "filer", "s3"];

pub(crate) struct S3 {
    pub endpoint: String,
    /// The bucket as the filer serves it, which needs no signature.
    files: String,
    ports: Vec<u32>,
    _server: Background,
}

/// SeaweedFS cannot pick its own, so these come from below the range that the system hands out.
pub(crate) fn free_ports() -> Vec<u32> {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || {
        10_000 + (std::process::id() % 100 * 200 + TRIED.fetch_add(1, Ordering::Relaxed)) % 20_000
    };
    let is_free = |port: &u32| TcpListener::bind(format!("127.0.0.1:{port}")).is_ok();
    std::iter::repeat_with(next)
        .filter(is_free)
        .take(8)
        .collect()
}

impl Drop for S3 {
    /// SeaweedFS puts a socket for each part in /tmp, whatever TMPDIR says.
    fn drop(&mut self) {
        for (part, port) in PARTS
            .iter()
            .flat_map(|part| self.ports.iter().map(move |port| (part, port)))
        {
            for name in [format!("{part}-{port}"), format!("{part}-grpc-{port}")] {
                let _ = std::fs::remove_file(format!("/tmp/seaweedfs-{name}.sock"));
            }
        }
    }
}

impl S3 {
    /// With one bucket, `nests`.
    pub(crate) fn start(world: &World) -> Self {
        let machine = world.machine("s3");
        let identity = serde_json::json!({"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]}]});
        machine.write("s3.json", identity.to_string());
        machine.write("buckets/.keep", "");
        let ports = free_ports();
        let names = PARTS
            .into_iter()
            .flat_map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
        let mut server = machine.command(tool("conda/bin/weed"));
        server.args([
            "server",
            "-s3",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3.config=s3.json",
            "-master.telemetry=false",
        ]);
        server.args([
            "-master.volumeSizeLimitMB=256",
            "-volume.max=100",
            "-master.raftHashicorp",
            "-master.electionTimeout=500ms",
            "-volume.minFreeSpace=0",
            "-s3.port.iceberg=0",
        ]);
        server.args(
            names
                .zip(&ports)
                .map(|(name, port)| format!("{name}={port}")),
        );
        let server = Background(
            server
                .stdout(Stdio::null())
                .stderr(std::fs::File::create(machine.root.join("log")).unwrap())
                .spawn()
                .unwrap(),
        );
        let s3 = Self {
            endpoint: format!("http://127.0.0.1:{}", ports[6]),
            files: format!("http://127.0.0.1:{}/buckets/nests", ports[4]),
            ports,
            _server: server,
        };

        let client = super::http();
        let probe = format!("{}/ready", s3.files);
        eventually("the filer takes a file", || {
            client
                .put(&probe)
                .body(vec![0; 4096])
                .send()
                .is_ok_and(|answer| answer.status().is_success())
        });
        // The gateway answers at once, but its first write takes as long as a remote may stay silent.
        let writer = s3.admit(&world.clone("s3-probe"));
        writer.ok(&["init", "--new", "--remote", "s3://nests/probe"]);
        eventually("S3 takes a push", || writer.nests(&["push"]).code == 0);
        s3
    }

    pub(crate) fn put_empty(&self, keys: impl Iterator<Item = String>) {
        let client = super::http();
        for key in keys {
            client
                .put(format!("{}/{key}", self.files))
                .body("")
                .send()
                .unwrap()
                .error_for_status()
                .unwrap();
        }
    }

    /// Copies every object below `prefix` into `folder`.
    pub(crate) fn download(&self, prefix: &str, folder: &Path) {
        let get = |key: &str| {
            let request = super::http().get(format!("{}/{key}", self.files));
            request
                .header("Accept", "application/json")
                .send()
                .unwrap()
                .bytes()
                .unwrap()
        };
        let listing: serde_json::Value =
            serde_json::from_slice(&get(&format!("{prefix}/?limit=10000"))).unwrap();
        for entry in listing["Entries"].as_array().into_iter().flatten() {
            let key = entry["FullPath"]
                .as_str()
                .unwrap()
                .trim_start_matches("/buckets/nests/");
            // Go marks a folder with the top bit of its mode.
            if entry["Mode"].as_u64().unwrap() >> 31 == 1 {
                self.download(key, folder);
            } else {
                std::fs::write(folder.join(key.replace('/', "-")), get(key)).unwrap();
            }
        }
    }

    /// The machine, with credentials for this server.
    pub(crate) fn admit(&self, machine: &Machine) -> Machine {
        let settings = [
            ("AWS_ENDPOINT_URL", self.endpoint.as_str()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ];
        settings
            .into_iter()
            .fold(machine.clone(), |machine, (name, value)| {
                machine.with(name, value)
            })
    }
}
