//! The pages, in real Chromium.

use std::io::{BufRead as _, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::server::{ADMIN, Server, share, text};
use crate::support::{Background, World, eventually, http};

/// Each part would change the title or add an element, if it were taken for HTML.
const HOSTILE: &str =
    "\"><img id=injected src=x onerror=document.title='ran'><script>document.title='ran'</script>";
const VIEWS: [&str; 4] = ["Handoff", "Timeline", "Diff", "Artifacts"];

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
        let wanted =
            json!({"goog:chromeOptions": {"args": flags}, "timeouts": {"implicit": 60_000}});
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

#[test]
#[ignore = "needs chromium and chromedriver"]
fn every_view_opens_and_hostile_text_stays_text() {
    let world = World::new();
    let server = Server::start(&world);
    let name = "<img id=injected src=x>";
    let a = server.nest(&world, "shop").with("NESTS_ACTOR", "agent-a");
    a.sh("git checkout -qb '<iframe>'");
    a.write(format!("{name}.js"), format!("const a = 1; // {HOSTILE}\n"));
    a.write("check.sh", format!("cat <<'END'\n{HOSTILE}\nEND\nexit 1\n"));
    let check = format!("sh check.sh '{name}'");
    a.nests(&["run", "--shell", &check]);
    a.ok(&["report", HOSTILE, "--check", &check]);
    let markdown = format!(
        "**bold** {HOSTILE}\n\n[link](javascript:alert(1)) ![image](/healthz)\n\n<iframe></iframe>"
    );
    let svg = "<svg xmlns='http://www.w3.org/2000/svg' width='40' height='40'><script>top.document.title='ran'</script></svg>";
    for (name, content) in [
        ("notes.md", markdown.as_str()),
        ("page.html", HOSTILE),
        ("chart.svg", svg),
        (name, "text"),
    ] {
        a.write("../artifact", content);
        a.ok(&["artifact", "add", "../artifact", "--name", name]);
    }
    a.ok(&["snapshot", "-m", &markdown]);
    let served = share(&a, &[]).1;
    let offline = share(&a, &["--bundle"]).1;
    let local = Server::run(&a, &["open"]);

    let browser = Browser::start(&world);
    for (url, width, scheme, background) in [
        (&served, 1100, "light", LIGHT),
        (&local.url, 360, "dark", DARK),
        (&offline, 360, "light", LIGHT),
    ] {
        browser.screen(width, scheme);
        browser.open(url);
        for view in VIEWS {
            let id = view.to_lowercase();
            browser.click(&format!("//nav/a[.='{view}']"));
            browser.find(&format!("//section[@id='{id}']"));
            browser.assert_sound(background);
            let words = text(&browser.eval(&format!("document.getElementById('{id}').innerText")));
            assert!(
                words.contains("<script>document.title='ran'</script>"),
                "{url} {view}: {words}"
            );
        }
        eventually("the image is drawn", || {
            browser.eval("document.images[0].naturalWidth") == 40
        });
        assert_eq!(
            browser.eval("document.querySelector('#artifacts strong').innerText"),
            "bold"
        );
    }

    browser.open(&served);
    let panel = |class: &str| {
        text(&browser.eval(&format!(
            "document.querySelector('.panel.{class}').innerText"
        )))
    };
    assert!(panel("said").contains("bold") && !panel("said").contains("sh check.sh"));
    assert!(panel("observed").contains("did not pass") && !panel("observed").contains("bold"));
    let output = "//details[summary/span='contradicted']//details";
    browser.send(
        &format!("{}/value", browser.find(&format!("{output}/summary"))),
        &json!({"text": "\u{e007}"}),
    );
    browser.find(&format!("{output}[@open]/pre[contains(., 'onerror')]"));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_admin_signs_in_and_makes_and_revokes_links_and_tokens() {
    let world = World::new();
    let server = Server::start(&world);
    let (_, link) = share(&server.nest(&world, "shop"), &[]);
    let browser = Browser::start(&world);
    browser.screen(360, "light");
    browser.open(&link);
    browser.open(&server.url);
    browser.assert_sound(LIGHT);
    let sign_in = |token: &str| {
        browser.send(
            &format!("{}/value", browser.find("//input[@name='token']")),
            &json!({ "text": token }),
        );
        browser.click("//button[.='Sign in']");
    };
    sign_in("wrong");
    browser.find("//*[@role='alert'][contains(., 'refused the token')]");
    sign_in(ADMIN);

    browser.click("//form[contains(@action, '/links/')]/button[.='Revoke']");
    browser.find("//h2[.='Links']/following-sibling::p[.='None yet.']");
    browser.open(&link);
    assert!(browser.words().contains("expired or was revoked"));
    browser.assert_sound(LIGHT);

    browser.open(&server.url);
    let made = |button: &str, label: &str| {
        browser.click(&format!("//button[.='{button}']"));
        browser.find(&format!("//*[@role='status'][contains(., '{label}')]"));
        browser.assert_sound(LIGHT);
        text(&browser.eval("[...document.querySelectorAll('[role=status] code')].pop().innerText"))
    };
    let token = made("Create token", "New token");
    let whoami = || {
        http()
            .get(format!("{}/v1/whoami", server.url))
            .bearer_auth(&token)
            .send()
            .unwrap()
            .status()
    };
    assert_eq!(whoami(), 200);
    let link = made("Create link", "Human link");
    browser.click("//tr[td='read']//button[.='Revoke']");
    eventually("the token is revoked", || whoami() == 401);

    browser.open(&link);
    assert!(browser.words().contains("The first handoff"));
    browser.open(&server.url);
    browser.click("//a[.='History']");
    browser.find("//li[contains(., 'The first handoff')]");
    browser.open(&server.url);
    browser.click("//button[.='Sign out']");
    browser.find("//h1[.='Sign in']");
}
