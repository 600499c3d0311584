//! `nests serve`, and the commands that talk to it.

mod access;
mod handoff;
mod links;
mod running;
mod spec;

use std::io::{BufRead as _, BufReader};
use std::process::Stdio;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use crate::support::{Background, Machine, NESTS, World, http};

pub(crate) const ADMIN: &str = "admin-of-the-tests";

/// A running `nests serve` or `nests open`.
pub(crate) struct Server {
    pub url: String,
    /// What it printed as it started.
    pub greeting: Value,
    machine: Machine,
    process: Background,
    client: Client,
}

impl Server {
    /// On the folder `store`, with `ADMIN` as its admin token.
    pub(crate) fn start(world: &World) -> Self {
        Self::on(&world.machine("server"), &world.folder("store"), &[])
    }

    fn on(machine: &Machine, store: &str, more: &[&str]) -> Self {
        Self::run(
            &machine.with("NESTS_ADMIN_TOKEN", ADMIN),
            &[&["serve", "--store", store], more].concat(),
        )
    }

    pub(crate) fn run(machine: &Machine, args: &[&str]) -> Self {
        let log = std::path::Path::new(&machine.env["HOME"]).join("log");
        let mut command = machine.command(NESTS);
        command
            .args(args)
            .args(["--json", "--listen", "127.0.0.1:0"]);
        command
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(&log).unwrap());
        let mut process = Background(command.spawn().unwrap());
        let mut printed = String::new();
        let greeting: Value = BufReader::new(process.0.stdout.as_mut().unwrap())
            .lines()
            .find_map(|line| {
                printed += &line.unwrap();
                serde_json::from_str(&printed).ok()
            })
            .unwrap();
        let url = greeting["url"]
            .as_str()
            .unwrap_or_else(|| panic!("{greeting}"))
            .into();
        Self {
            url,
            greeting,
            machine: machine.clone(),
            process,
            client: http(),
        }
    }

    fn log(&self) -> String {
        self.machine.sh("cat ~/log")
    }

    /// An empty token sends none.
    fn request(&self, method: &str, path: &str, token: &str) -> RequestBuilder {
        let request = self.client.request(
            Method::from_bytes(method.as_bytes()).unwrap(),
            self.url.clone() + path,
        );
        if token.is_empty() {
            request
        } else {
            request.bearer_auth(token)
        }
    }

    fn status(&self, method: &str, path: &str, token: &str) -> u16 {
        status(self.request(method, path, token))
    }

    /// The JSON of a request that has to succeed.
    #[track_caller]
    fn ask(&self, method: &str, path: &str, token: &str, body: &Value) -> Value {
        let answer = self.request(method, path, token).json(body).send().unwrap();
        assert!(answer.status().is_success(), "{answer:?}\n{}", self.log());
        answer.json().unwrap()
    }

    fn files(&self, prefix: &str, token: &str) -> Vec<String> {
        let answer = self
            .request("GET", &format!("/v1/files?prefix={prefix}"), token)
            .send()
            .unwrap();
        serde_json::from_value(answer.json::<Value>().unwrap()["items"].take()).unwrap()
    }

    fn token(&self, role: &str, nest: Option<&str>) -> String {
        text(
            &self.ask(
                "POST",
                "/v1/tokens",
                ADMIN,
                &serde_json::json!({"role": role, "nest": nest}),
            )["token"],
        )
    }

    fn nest_id(&self, slug: &str) -> String {
        self.files(&format!("slugs/{slug}/"), ADMIN)[0]
            .rsplit('/')
            .next()
            .unwrap()
            .into()
    }

    #[track_caller]
    fn sign_in(&self, machine: Machine, token: &str) -> Machine {
        let ran = machine.feed(NESTS, &["login", &self.url], format!("{token}\n"));
        assert_eq!(ran.code, 0, "{ran:?}");
        machine
    }

    /// A clone whose Nest, called `name`, is on this server with one snapshot.
    pub(crate) fn nest(&self, world: &World, name: &str) -> Machine {
        let machine = self.sign_in(world.clone(name), &self.token("write", None));
        machine.ok(&["init", "--new", "--name", name, "--remote", &self.url]);
        machine.write("new.txt", "new\n");
        machine.ok(&["snapshot", "-m", "The first handoff"]);
        machine.ok(&["push"]);
        machine
    }
}

#[track_caller]
pub(crate) fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("not text: {value}"))
        .into()
}

/// The agent link and the human link.
#[track_caller]
pub(crate) fn share(machine: &Machine, more: &[&str]) -> (String, String) {
    let links = machine.json(&[&["share"], more].concat());
    (text(&links["agent_link"]), text(&links["human_link"]))
}

fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

#[track_caller]
fn get(url: &str) -> String {
    http()
        .get(url)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap()
        .text()
        .unwrap()
}
