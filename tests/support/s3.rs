//! A real S3 server on loopback: SeaweedFS.

use std::net::TcpListener;
use std::process::Stdio;

use super::{Background, Machine, World, eventually, tool};

const ACCESS_KEY: &str = "nests-test";
const SECRET_KEY: &str = "not-a-real-key";

pub(crate) struct S3 {
    pub endpoint: String,
    _server: Background,
}

impl S3 {
    /// With one bucket, `nests`.
    pub(crate) fn start(world: &World) -> Self {
        let machine = world.machine("s3");
        let identity = serde_json::json!({"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]}]});
        machine.write("s3.json", identity.to_string());
        machine.write("buckets/.keep", "");
        let listeners: Vec<_> = (0..8).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let ports: Vec<_> =
            listeners.into_iter().map(|listener| listener.local_addr().unwrap().port()).collect();
        let names = ["master", "volume", "filer", "s3"]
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
        server.args(names.zip(&ports).map(|(name, port)| format!("{name}={port}")));
        let server = Background(
            server
                .stdout(Stdio::null())
                .stderr(std::fs::File::create(machine.root.join("log")).unwrap())
                .spawn()
                .unwrap(),
        );
        let s3 = Self { endpoint: format!("http://127.0.0.1:{}", ports[6]), _server: server };

        let client = super::http();
        let probe = format!("http://127.0.0.1:{}/buckets/nests/ready", ports[4]);
        eventually("the filer takes a file", || {
            client.put(&probe).body(vec![0; 4096]).send().is_ok_and(|answer| answer.status().is_success())
        });
        eventually("S3 answers", || client.get(&s3.endpoint).send().is_ok());
        s3
    }

    /// The machine, with credentials for this server.
    pub(crate) fn admit(&self, machine: &Machine) -> Machine {
        let settings = [
            ("AWS_ENDPOINT_URL", self.endpoint.as_str()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ];
        settings.into_iter().fold(machine.clone(), |machine, (name, value)| machine.with(name, value))
    }
}
