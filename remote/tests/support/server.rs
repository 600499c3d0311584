//! A server on loopback, on a thread of this process.

use std::net::TcpListener;

use nests_engine::store::NestId;
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Machine, World};
use crate::Location;
use crate::client::Account;
use crate::server::Server;

pub(crate) const ADMIN: &str = "admin-of-the-tests";

pub(crate) struct TestServer {
    pub url: String,
    client: Client,
    /// The server stops when this is dropped.
    _running: oneshot::Sender<()>,
}

impl TestServer {
    /// On the folder `store`, with [`ADMIN`] as its admin token.
    pub(crate) fn start(world: &World) -> Self {
        let server =
            Server::new(&Location::Directory(world.path("store")), None, Some(ADMIN)).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (running, dropped) = oneshot::channel();
        let stop = async {
            let _ = dropped.await;
        };
        std::thread::spawn(move || server.run_until(listener, |_| {}, stop));
        let client = crate::backend::http_client(&url, Default::default()).unwrap();
        Self {
            url,
            client,
            _running: running,
        }
    }

    /// `path` may be a whole URL of this server. An empty token sends none.
    pub(crate) fn request(&self, method: &str, path: &str, token: &str) -> RequestBuilder {
        let url = self.url.clone() + path.trim_start_matches(&self.url);
        let request = self
            .client
            .request(Method::from_bytes(method.as_bytes()).unwrap(), url);
        if token.is_empty() {
            request
        } else {
            request.bearer_auth(token)
        }
    }

    pub(crate) fn status(&self, method: &str, path: &str, token: &str) -> u16 {
        self.request(method, path, token)
            .send()
            .unwrap()
            .status()
            .as_u16()
    }

    /// The JSON of a request that has to succeed.
    #[track_caller]
    pub(crate) fn ask(&self, method: &str, path: &str, token: &str, body: &Value) -> Value {
        let answer = self.request(method, path, token).json(body).send().unwrap();
        answer.error_for_status().unwrap().json().unwrap()
    }

    pub(crate) fn files(&self, prefix: &str, token: &str) -> Vec<String> {
        let mut listing = self.ask(
            "GET",
            &format!("/v1/files?prefix={prefix}"),
            token,
            &Value::Null,
        );
        serde_json::from_value(listing["items"].take()).unwrap()
    }

    pub(crate) fn token(&self, role: &str, nest: Option<&NestId>) -> String {
        let made = self.ask(
            "POST",
            "/v1/tokens",
            ADMIN,
            &json!({"role": role, "nest": nest}),
        );
        made["token"].as_str().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn sign_in(&self, machine: Machine, token: &str) -> Machine {
        Account::login(&machine.home, &self.url, token).unwrap();
        machine
    }

    /// A clone with a write token, whose Nest, called `name`, is here with one snapshot, `first`.
    pub(crate) fn nest(&self, world: &World, name: &str) -> Machine {
        let machine = self.sign_in(world.clone(name), &self.token("write", None));
        machine.init_new(name, &self.url, false);
        machine.publish("first");
        machine
    }
}
