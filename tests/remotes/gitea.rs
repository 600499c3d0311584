//! A handoff through a real Gitea, over HTTP and SSH.

use std::process::Stdio;

use serde_json::json;

use super::{messages, publish, record};
use crate::support::s3::free_ports;
use crate::support::{Background, Machine, World, eventually, http, tool};

const PASSWORD: &str = "not-a-real-word";

struct Gitea {
    world: World,
    http: u32,
    ssh: u32,
    _server: Background,
}

impl Gitea {
    /// With the accounts `owner` and `reader`.
    fn start() -> Self {
        let world = World::new();
        let machine = world.machine("gitea");
        let [http_port, ssh, ..] = free_ports()[..] else {
            unreachable!()
        };
        let root = machine.root.display();
        machine.write("app.ini", format!(
"I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\nWORK_PATH = {root}\n\
[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {http_port}\nOFFLINE_MODE = true\nSTART_SSH_SERVER = true\n\
SSH_LISTEN_HOST = 127.0.0.1\nSSH_LISTEN_PORT = {ssh}\nSSH_PORT = {ssh}\nBUILTIN_SSH_SERVER_USER = git\n\
[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
[cron.update_checker]\nENABLED = false\n[picture]\nDISABLE_GRAVATAR = true\n"
));
        let gitea = format!("{} -c {root}/app.ini", tool("gitea/bin/gitea").display());
        machine.sh(&format!(
"{gitea} migrate; for name in owner reader; do {gitea} admin user create --username $name \
--password {PASSWORD} --email $name@example.com --must-change-password=false; done"
));
        let mut web = machine.command("sh");
        web.args(["-c", &format!("exec {gitea} web")])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let server = Background(web.spawn().unwrap());
        eventually("Gitea answers", || {
            http()
                .get(format!("http://127.0.0.1:{http_port}/api/healthz"))
                .send()
                .is_ok()
        });
        Self {
            world,
            http: http_port,
            ssh,
            _server: server,
        }
    }

    fn call(&self, user: &str, method: &str, path: &str, body: &serde_json::Value) {
        let url = format!("http://127.0.0.1:{}/api/v1/{path}", self.http);
        let request = http()
            .request(method.parse().unwrap(), url)
            .basic_auth(user, Some(PASSWORD));
        request
            .json(body)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
    }

    /// A clone whose `origin` is `repository` here, as `user` reaches it.
    fn clone(&self, user: &str, repository: &str, over_ssh: bool) -> Machine {
        let machine = self
            .world
            .clone(&format!("{user}-{repository}"))
            .with("NESTS_TIMEOUT", "120");
        let mut url = format!("http://{user}:{PASSWORD}@127.0.0.1:{}", self.http);
        if over_ssh {
            let key = machine.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key; cat ~/key.pub
git config core.sshCommand \"ssh -F /dev/null -i $HOME/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error\"");
            self.call(
                user,
                "POST",
                "user/keys",
                &json!({"title": repository, "key": key}),
            );
            url = format!("ssh://git@127.0.0.1:{}", self.ssh);
        }
        machine.sh(&format!(
            "git remote set-url origin {url}/owner/{repository}.git"
        ));
        machine
    }
}

#[test]
#[ignore = "needs Gitea and ssh"]
fn a_handoff_reaches_a_member_who_may_only_read() {
    let gitea = Gitea::start();
    for (repository, over_ssh, is_private) in [
        ("http-private", false, true),
        ("http-public", false, false),
        ("ssh-private", true, true),
        ("ssh-public", true, false),
    ] {
        gitea.call(
            "owner",
            "POST",
            "user/repos",
            &json!({"name": repository, "private": is_private}),
        );
        gitea.call(
            "owner",
            "PUT",
            &format!("repos/owner/{repository}/collaborators/reader"),
            &json!({"permission": "read"}),
        );
        let [owner, mut reader] =
            ["owner", "reader"].map(|user| gitea.clone(user, repository, over_ssh));
        owner.sh("git push -q origin main");
        owner.ok(&["init", "--remote", "origin"]);
        record(&owner, "one");
        if over_ssh || !is_private {
            owner.fails(
                &["push"],
                1,
                if over_ssh {
                    "cannot tell who can read"
                } else {
                    "is public"
                },
            );
            owner.ok(&["init", "--encrypt"]);
            reader = reader.with("NESTS_KEY", owner.ok(&["key", "export"]).trim());
        }
        owner.ok(&["push"]);
        publish(&owner, "two");
        owner.ok(&["doctor", "--remote"]);

        reader.ok(&["resume"]);
        assert_eq!(
            (reader.read("two.txt").as_str(), messages(&reader).len()),
            ("the work of two\n", 2)
        );
        record(&reader, "three");
        reader.fails(&["push"], 3, "right to write");
        assert!(
            reader
                .nests(&["doctor", "--remote"])
                .stdout
                .contains("error: remote write")
        );
    }
}
