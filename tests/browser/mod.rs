//! The pages, in real Chromium. With `NESTS_SCREENSHOTS`, each that is checked is saved to that folder.

mod handoff;
mod server;

use std::io::{BufRead as _, BufReader};
use std::process::Stdio;

use base64::Engine as _;
use serde_json::{Value, json};

use crate::server::text;
use crate::support::{Background, World, eventually, http, tool};

struct Browser {
    session: String,
    client: reqwest::blocking::Client,
    _driver: Background,
}

impl Browser {
    fn start(world: &World) -> Self {
        let mut command = world.machine("browser").command("chromedriver");
        let mut driver = Background(
            command
                .arg("--port=0")
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let port: u16 = BufReader::new(driver.0.stdout.as_mut().unwrap())
            .lines()
            .find_map(|line| {
                line.ok()?
                    .split_once("successfully on port ")?
                    .1
                    .trim_end_matches('.')
                    .parse()
                    .ok()
            })
            .unwrap();
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        if rustix::process::geteuid().is_root() {
            flags.push("--no-sandbox");
        }
        let mut browser = Self {
            session: format!("http://127.0.0.1:{port}/session"),
            client: http(),
            _driver: driver,
        };
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "timeouts": {"implicit": 20_000, "script": 120_000}});
        let id =
            text(&browser.send("", &json!({"capabilities": {"alwaysMatch": wanted}}))["sessionId"]);
        browser.session += &format!("/{id}");
        browser
    }

    #[track_caller]
    fn send(&self, path: &str, body: &Value) -> Value {
        let request = self
            .client
            .post(format!("{}{path}", self.session))
            .json(body);
        let answer = request
            .timeout(std::time::Duration::from_secs(180))
            .send()
            .unwrap();
        assert!(
            answer.status().is_success(),
            "{path} {body}: {}",
            answer.text().unwrap()
        );
        answer.json::<Value>().unwrap()["value"].take()
    }

    fn open(&self, url: &str) {
        self.send("/url", &json!({ "url": url }));
    }

    #[track_caller]
    fn eval(&self, expression: &str) -> Value {
        self.send(
            "/execute/sync",
            &json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// Waits for the element, and returns its path.
    #[track_caller]
    fn find(&self, xpath: &str) -> String {
        let found = self.send("/element", &json!({"using": "xpath", "value": xpath}));
        format!(
            "/element/{}",
            text(found.as_object().unwrap().values().next().unwrap())
        )
    }

    #[track_caller]
    fn click(&self, xpath: &str) {
        self.send(&format!("{}/click", self.find(xpath)), &json!({}));
    }

    /// Clicks what loads another page, and waits for that page. A click alone may return before it is asked for.
    #[track_caller]
    fn follow(&self, xpath: &str) {
        let element = self.find(xpath);
        self.eval("document.documentElement.dataset.left = ''");
        self.send(&format!("{element}/click"), &json!({}));
        self.find("/html[not(@data-left)]");
        eventually("the page is loaded", || {
            self.eval("document.readyState") == "complete"
        });
    }

    fn words(&self) -> String {
        text(&self.eval("document.body.innerText"))
    }

    /// Emulates a screen of that width and colour scheme.
    fn screen(&self, width: u32, scheme: &str) {
        let metrics =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (command, params) in [
            ("setDeviceMetricsOverride", metrics),
            ("setEmulatedMedia", media),
        ] {
            self.send(
                "/goog/cdp/execute",
                &json!({"cmd": format!("Emulation.{command}"), "params": params}),
            );
        }
    }

    #[track_caller]
    fn fill(&self, xpath: &str, words: &str) {
        self.send(
            &format!("{}/value", self.find(xpath)),
            &json!({ "text": words }),
        );
    }

    #[track_caller]
    fn shows(&self, parts: &[&str]) {
        let words = self.words();
        for part in parts {
            assert!(
                words.contains(part),
                "{part:?} is not in:\n{}",
                &words[..words.floor_char_boundary(3000)]
            );
        }
    }

    /// Checks the page on a desktop and a phone, light and dark. axe-core must find no serious fault.
    #[track_caller]
    fn assert_usable(&self, name: &str) {
        let axe = std::fs::read_to_string(tool("axe/node_modules/axe-core/axe.min.js")).unwrap();
        self.send("/execute/sync", &json!({"script": axe, "args": []}));
        for (width, scheme, background) in [
            (360, "dark", DARK),
            (1100, "dark", DARK),
            (360, "light", LIGHT),
            (1100, "light", LIGHT),
        ] {
            self.screen(width, scheme);
            self.assert_sound(background);
            if let Some(folder) = std::env::var_os("NESTS_SCREENSHOTS") {
                let shot = self.send(
                    "/goog/cdp/execute",
                    &json!({"cmd": "Page.captureScreenshot", "params": {}}),
                );
                let picture = base64::engine::general_purpose::STANDARD
                    .decode(text(&shot["data"]))
                    .unwrap();
                std::fs::write(
                    std::path::Path::new(&folder).join(format!("{name}-{width}-{scheme}.png")),
                    picture,
                )
                .unwrap();
            }
            let faults = self.eval(
                "axe.run({preload: false}).then(found => found.violations.filter(fault => ['serious', 'critical'].includes(fault.impact))
                .map(fault => `${fault.id}: ${fault.nodes[0].html.slice(0, 200)} ${fault.nodes[0].failureSummary}`))",
            );
            assert_eq!(faults, json!([]), "{name}, {width}, {scheme}");
        }
    }

    /// The page is styled, fits the screen, and holds nothing that a snapshot put there as HTML.
    #[track_caller]
    fn assert_sound(&self, background: &str) {
        let found = self.eval(
            "({background: getComputedStyle(document.body).backgroundColor,
            fits: document.documentElement.scrollWidth <= innerWidth,
            title: document.title.endsWith('Nests'),
            injected: document.querySelectorAll(`#injected, script, iframe, svg, [onerror], [href^=javascript], img:not([src^='data:'])`).length,
            loaded: performance.getEntriesByType('resource').length})",
        );
        let sound = json!({"background": background, "fits": true, "title": true, "injected": 0, "loaded": 0});
        assert_eq!(found, sound, "{}", self.eval("location.href"));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.client.delete(&self.session).send();
    }
}

const LIGHT: &str = "rgb(250, 249, 246)";
const DARK: &str = "rgb(20, 22, 26)";
