//! The server's own pages, as an admin uses them.

use serde_json::json;

use super::Browser;
use crate::server::{Server, text};
use crate::support::{NESTS, World, http};

impl Browser {
    #[track_caller]
    fn sign_in(&self, token: &str) {
        self.fill("//input[@name='token']", token);
        self.follow("//button[.='Sign in']");
    }

    /// Waits for a status or an alert.
    #[track_caller]
    fn is_told(&self, words: &str) {
        self.find(&format!(
            "//*[@role='status' or @role='alert'][contains(., '{words}')]"
        ));
    }

    /// Presses the button of a row, and then the one that confirms.
    #[track_caller]
    fn confirm(&self, row: &str, button: &str) {
        self.follow(&format!(
            "//tr[contains(., '{row}')]//button[contains(., '{button}')]"
        ));
        self.follow(&format!("//form[a='Cancel']/button[.='{button}']"));
    }

    fn new_secret(&self) -> String {
        self.is_told("shown only now");
        text(&self.eval("[...document.querySelectorAll('[role=status] code')].pop().innerText"))
    }
}

#[test]
#[ignore = "needs chromium, chromedriver and axe-core"]
fn an_admin_is_asked_first_told_afterwards_and_cannot_be_locked_out() {
    let world = World::new();
    let server = Server::run(
        &world.machine("server"),
        &["serve", "--store", &world.folder("store")],
    );
    let admin = text(&server.greeting["admin_token"]);
    let a = world.clone("shop");
    a.feed(NESTS, &["login", &server.url], &admin);
    a.ok(&["init", "--name", "shop", "--remote", &server.url]);
    a.sh("nests remember 'Paid late'; nests snapshot -m 'The first'; nests push; nests snapshot -m 'The second'; nests push");
    let browser = Browser::start(&world);
    browser.open(&server.url);
    browser.sign_in("wrong");
    browser.is_told("refused the token");
    browser.assert_usable("sign-in");
    browser.sign_in(&admin);
    browser.follow("//tr[contains(., 'first admin')]//button");
    browser.is_told("last admin token");

    browser.fill(
        "//form[button='Create token']//input[@name='name']",
        "reader",
    );
    browser.follow("//button[.='Create token']");
    let token = browser.new_secret();
    browser.send("/refresh", &json!({}));
    browser.is_told("made already");
    assert_eq!(a.items(&["token", "list"]).len(), 2);
    browser.find("//tr[contains(., 'reader')][contains(., 'never used')]");

    browser.fill(
        "//form[button='Create link']//input[@name='name']",
        "vendor",
    );
    browser.fill("//input[@name='snapshot']", "absent");
    browser.follow("//button[.='Create link']");
    browser.is_told("there is no snapshot");
    browser.assert_usable("mistake");
    browser.send(
        &format!(
            "{}/clear",
            browser.find("//input[@name='snapshot'][@value='absent']")
        ),
        &json!({}),
    );
    browser.click("//input[@name='without_memory']");
    browser.follow("//button[.='Create link']");
    let link = browser.new_secret();
    browser.find("//p[contains(., 'either link can read')][not(contains(., 'MEMORY.md'))]");
    browser.follow("//button[.='Create link']");
    browser.find("//p[contains(., 'either link can read')][contains(., 'MEMORY.md')]");
    browser.assert_usable("dashboard");

    let status = |url: &str| http().get(url).bearer_auth(&token).send().unwrap().status();
    browser.follow("//tr[contains(., 'vendor')]//button");
    browser.find("//h1[contains(., 'vendor')]");
    browser.assert_usable("confirmation");
    assert_eq!(status(&link), 200);
    browser.follow("//a[.='Cancel']");
    browser.find("//tr[contains(., 'vendor')][contains(., 'used 2')]");
    browser.confirm("vendor", "Revoke");
    browser.is_told("Revoked the link");
    assert_eq!(status(&link), 404);
    browser.confirm("History", "Bring back");
    browser.is_told("Brought back");

    browser.follow("//button[.='Sign out']");
    browser.sign_in(&token);
    browser.find("//h1[.='Your Nests']");
    assert!(!browser.words().contains("Create"));
    browser.follow("//a[.='History']");
    browser.find("//li[contains(., 'The first')]");
    browser.open(&server.url);
    browser.follow("//button[.='Sign out']");
    a.sh("mv ../store ../unmounted");
    browser.sign_in(&admin);
    browser.is_told("the store is unreachable");
    a.sh("mv ../unmounted ../store");
    browser.sign_in(&admin);
    browser.confirm("reader", "Revoke");
    browser.is_told("Revoked the token");
    assert_eq!(status(&format!("{}/v1/whoami", server.url)), 401);
    browser.open(&link);
    browser.shows(&["expired or was revoked"]);
    browser.assert_usable("dead-link");
}
