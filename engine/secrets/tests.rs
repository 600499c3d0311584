use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::*;

fn in_file(path: &str, content: &[u8]) -> Option<&'static str> {
    Secrets::default().first_in(&RepoPath::new(path), content)
}

/// Each `@@` is the secret, which must go while the rest stays.
#[track_caller]
fn assert_redacted(templates: &[&str], secret: &str) {
    let mut wrong = Vec::new();
    for template in templates {
        let redacted = Secrets::default().redact(&template.replace("@@", secret));
        let start = template.split("@@").next().unwrap();
        let keeps_start = redacted.starts_with(&start[..start.len().min(4)]);
        if redacted.contains(&secret[..5])
            || redacted.contains(&secret[secret.len() - 5..])
            || !keeps_start
        {
            wrong.push(redacted);
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Each is a path and its content, with `@@` for the value.
#[track_caller]
fn assert_stopped(files: &[(&str, &str)], value: &str, stopped: bool) {
    let wrong: Vec<_> = files
        .iter()
        .filter(|(path, content)| {
            in_file(path, content.replace("@@", value).as_bytes()).is_some() != stopped
        })
        .collect();
    assert!(wrong.is_empty(), "{value}: {wrong:#?}");
}

/// Random-looking text, made here so that this file holds nothing that looks like a secret.
fn noise(len: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len)
        .map(|at| {
            if at % 5 == 2 {
                rng.digit(10)
            } else {
                rng.alphabetic()
            }
        })
        .collect()
}

fn pem() -> String {
    let banner = |word| format!("-----{word} RSA PRIVATE KEY-----");
    format!(
        "{}\n{}\n{}\n{}",
        banner("BEGIN"),
        noise(64),
        noise(63),
        banner("END")
    )
}

#[test]
fn planted_secrets_are_found_in_text_and_in_files() {
    let planted = [
        ("key AKIA", noise(16).to_uppercase(), "."),
        ("ghp_", noise(36), ""),
        ("\"\\nglpat-", noise(20), "\""),
        ("sk-ant-api03-", noise(95), ""),
        ("sk-proj-", noise(74), ""),
        ("?key=AIza", noise(35), "&x"),
        ("xoxb-1234-5678-", noise(24), ""),
        ("sk_live_", noise(24), ""),
        ("npm_", noise(36), ""),
        ("pypi-AgEIcHlwaS5vcmc", noise(60), ""),
        ("hf_", noise(34), ""),
        (
            "eyJ",
            format!("{}.eyJ{}.{}", noise(17), noise(30), noise(43)),
            "",
        ),
        ("postgres://app:", noise(12), "@db.internal/app"),
        ("curl -H 'Authorization: Bearer ", noise(24), "'"),
        ("DB_PASSWORD=", noise(14), "\n"),
        ("DB_PASSWORD=", "correct-horse-9".into(), "\n"),
        ("  password: ", "blue-giraffe7".into(), "\n"),
        ("db_password = \"", "Winter2031".into(), "\""),
        ("{\"client_secret\": \"", noise(32), "\"}"),
        ("aws_secret_access_key = ", noise(40), "\n"),
        ("api_key: str = '", noise(22), "'"),
        ("deploy --token ", noise(28), " now"),
        ("", pem(), "\n"),
    ];
    for (before, secret, after) in planted {
        let text = format!("log line\n{before}{secret}{after}");
        let redacted = Secrets::default().redact(&text);
        assert!(
            secret.lines().all(|line| !redacted.contains(line)),
            "{redacted}"
        );
        assert!(redacted.starts_with("log line\n"));
        assert!(in_file("notes", text.as_bytes()).is_some(), "{text}");
    }
}

#[test]
fn a_long_value_is_redacted_to_its_end() {
    for before in ["SESSION_SECRET=", "Authorization: Bearer "] {
        let redacted = Secrets::default().redact(&format!("{before}{} after", noise(1500)));
        assert!(
            redacted.starts_with(before) && redacted.ends_with("] after"),
            "{redacted}"
        );
    }
}

#[test]
fn a_jwt_that_is_longer_than_a_rule_reads_is_still_found() {
    let jwt = format!(
        "eyJ{}.eyJ{}.{}",
        noise(17),
        noise(30),
        noise(43).repeat(REACH / 40)
    );
    assert_eq!(in_file("notes", jwt.as_bytes()), Some("JWT"));
}

#[test]
fn a_jwt_with_a_chain_of_certificates_in_its_header_is_found() {
    let jwt = format!(
        "eyJ{}.eyJ{}.{}",
        noise(60).repeat(100),
        noise(30),
        noise(43)
    );
    assert_eq!(in_file("notes", jwt.as_bytes()), Some("JWT"));
    assert_eq!(Secrets::default().redact(&jwt), "[redacted JWT]");
}

#[test]
fn ordinary_code_and_placeholders_pass() {
    let harmless = [
        "checksum = \"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08\"",
        "id: 123e4567-e89b-12d3-a456-426614174000",
        "let token = lexer.next_token();",
        "password = os.environ[\"DB_PASSWORD\"]",
        "password: self.config.password2,",
        "API_KEY=your-api-key-here",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "postgres://user:${PASSWORD}@db/app",
        "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") { parse(pem) }",
        "Authorization: Bearer $TOKEN",
        "test auth::expired_token: FAILED",
        "task-abcdefghijklmnopqrstuvwxyz0123456789",
    ];
    for text in harmless {
        assert_eq!(in_file("notes", text.as_bytes()), None, "{text}");
        assert_eq!(Secrets::default().redact(text), text);
    }
    for code in [
        "pub Token: D3D_HISTORY_TOKEN_0_1,",
        "pub GetToken: SpGetContextTokenFn,",
        "password: Argon2Hash\n",
        "password = \"password123\"",
    ] {
        assert_eq!(in_file("notes", code.as_bytes()), None, "{code}");
    }
    assert_eq!(
        in_file("notes", format!("ghp_{}", "x".repeat(36)).as_bytes()),
        None
    );
}

#[test]
fn only_a_new_secret_counts_as_added() {
    let old = format!("a = 'ghp_{}'\n", noise(36));
    let secrets = Secrets::default();
    assert_eq!(
        secrets.added_by(
            &RepoPath::new("a.py"),
            format!("{old}b = 1\n").as_bytes(),
            old.as_bytes()
        ),
        None
    );
    assert_eq!(
        secrets.added_by(
            &RepoPath::new("a.py"),
            format!("{old}ghp_{}", noise(37)).as_bytes(),
            old.as_bytes()
        ),
        Some("GitHub token")
    );
}

#[test]
fn a_secret_across_any_read_or_cut_is_redacted() {
    let key = pem();
    for filler in [70_000, 600_000] {
        for offset in (32_560..32_780).step_by(19) {
            let pad = ". ".repeat(offset / 2);
            let middle = "- ".repeat(filler / 2);
            let mut buffer = OutputBuffer::default();
            format!("{pad}{key}{middle}{key}{pad}")
                .as_bytes()
                .chunks(977)
                .for_each(|piece| buffer.push(piece));
            let recorded = buffer.record(&Secrets::default());
            assert!(recorded.cut && recorded.text.len() <= 64 << 10);
            for line in [noise(64), noise(63)] {
                assert!(
                    !recorded.text.contains(&line[..10]) && !recorded.text.contains(&line[53..])
                );
            }
        }
    }
}

#[test]
fn both_ends_survive_output_that_is_mostly_control_bytes() {
    let recorded =
        OutputBuffer::of(&format!("first{}last", "\0".repeat(1 << 20))).record(&Secrets::default());
    assert!(
        recorded.text.starts_with("first") && recorded.text.ends_with("last"),
        "{}",
        recorded.text
    );
}

#[test]
fn colour_does_not_hide_a_secret_and_a_command_teaches_its_own() {
    let mut buffer = OutputBuffer::default();
    buffer.push(format!("ghp_\x1b[31m{}\x1b[0m and opensesame", noise(36)).as_bytes());
    let secrets = Secrets::default().learn_from("DB_PASSWORD=opensesame ./show");
    assert_eq!(
        buffer.record(&secrets).text,
        "[redacted GitHub token] and [redacted secret value]"
    );
}

#[test]
fn a_password_among_a_commands_arguments_is_redacted() {
    let lines = [
        "mysql -h db -u app -p@@ shop -e 'select 1'",
        "docker exec db /usr/bin/mysqldump -uroot -p'@@' shop",
        "mariadb --password=@@",
        "curl -u deploy:@@ https://ci.internal",
        "curl -sSu 'deploy:@@' https://ci.internal",
        "curl https://ci.internal \\\n  --user=deploy:@@",
        "curl -H 'X-Api-Key: @@1' https://ci.internal",
        "curl -d '{\"password\":\"@@\"}' https://ci.internal",
        "ssh db \"curl -d '{\\\"password\\\":\\\"@@\\\"}' localhost\"",
        "http -a deploy:@@ ci.internal",
        "wget --http-password @@ ci.internal",
        "docker login -u deploy -p @@ registry.internal",
        "az login --service-principal -u app -p \"@@\"",
        "echo @@ | docker login -u deploy --password-stdin",
        "docker login --password-stdin <<< '@@'",
        "printf '%s\\n' @@ | sudo -S true",
        "echo deploy:@@ | sudo chpasswd",
        "sshpass -p @@ ssh -p 2222 web uptime",
        "redis-cli -h cache -a @@ ping",
        "mongosh -u app -p @@",
        "sqlcmd -U sa -P @@",
        "sqlplus -s app/@@@orcl",
        "PGPASSWORD=@@ psql",
        "psql -c \"ALTER USER app PASSWORD '@@'\"",
        "mysql -e \"CREATE USER app IDENTIFIED BY '@@'\"",
        "ldapsearch -D cn=admin -w @@",
        "smbclient //files/a -U deploy%@@",
        "unzip -P @@ a.zip",
        "7z x -p@@ a.7z",
        "openssl pkcs12 -passin pass:@@",
        "keytool -list -storepass @@",
        "gh secret set DEPLOY --body @@",
        "kubectl create secret generic db --from-literal=url=@@",
        "run([\"mysql\", \"-p@@\"])",
        "run([\"docker\", \"login\", \"-p\", \"@@\"])",
    ];
    for password in ["sunflower", "Tr0ub4dor!x", &noise(18)] {
        assert_redacted(&lines, password);
    }
    let evident = [
        "unheard-of -u deploy -p @@",
        "htpasswd -bc users deploy @@",
        "aws configure set aws_secret_access_key @@",
        "npm config set //registry.internal/:_authToken @@",
        "curl -H 'Cookie: theme=dark; sid=@@' localhost",
        "curl 'https://maps.internal/v1?key=@@&q=1'",
        "The staging password is @@.",
    ];
    assert_redacted(&evident, &noise(24));
}

#[test]
fn ordinary_commands_and_output_stay_as_they_are() {
    for text in [
        "mkdir -p build/out && cp -a src dest",
        "mysql -u app -p shop",
        "mysql -u app -p\"$DB_PASSWORD\" -P 3306 shop",
        "docker run -u 1000:1000 -p 8080:80 web",
        "docker login registry.internal && docker run -p 80:80 web",
        "cargo test -p login -p nests-engine",
        "pytest -k login -p no:cacheprovider",
        "git log -p 3fa9c2e1b7d04a55",
        "echo $TOKEN | docker login --password-stdin",
        "echo done > notes.txt; cat .env.example",
        "cat > a.py <<'EOF'\nprint(1)\nEOF\npytest",
        "--- PASS: TestLogin2FA (0.00s)",
        "tests/test_auth.py::test_password PASSED",
        "12 pass, 0 fail; input_tokens=123456789",
        "The password is required, and the token is expired.",
    ] {
        assert_eq!(Secrets::default().redact(text), text);
    }
}

#[test]
fn what_is_fed_to_a_secret_file_or_a_private_note_is_dropped() {
    let lines = [
        "cat > .env <<'EOF'\nA=1\nCOLOUR=@@\nEOF\nls",
        "cat <<-EOF >> api/.env.local\n\tCOLOUR=@@\n\tEOF",
        "cat << \"END\" | sudo tee /etc/app/prod.env\r\nCOLOUR=@@\r\nEND\r\n",
        "cat >.env <<EOF\nCOLOUR=@@",
        "cd api && echo 'COLOUR=@@' >>.env",
        "printf 'A=1\nCOLOUR=@@\n' > \"$HOME/.netrc\"",
        "ssh web \"echo COLOUR=@@ > .env\"",
        "nests remember --private '@@' && pytest",
        "nests memory save \"It's @@\" --type fact --private; ls",
        "echo @@ | nests remember --private -",
        "nests remember --private \"$(cat <<EOF\n@@\nEOF\n)\" && ls",
        "printf %s @@ | nests purge --text-file - --force",
    ];
    assert_redacted(&lines, "turquoise");
    assert_eq!(
        Secrets::default().redact("cat > .env <<EOF && ls\nA=b\nEOF\npytest"),
        "cat > .env <<EOF && ls\n[redacted private text]\nEOF\npytest"
    );
}

#[test]
fn a_secret_is_found_in_every_syntax_of_settings() {
    let passwords = [
        ("wp-config.php", "define( 'DB_PASSWORD', '@@' );"),
        ("Web.config", "<add key=\"SmtpPassword\" value=\"@@\" />"),
        (
            "Web.config",
            "connectionString=\"Server=db;Uid=app;Pwd=@@;\"",
        ),
        ("settings.xml", "<password>@@</password>"),
        ("web.yaml", "- name: DB_PASSWORD\r\n  value: \"@@\"\r\n"),
        (
            "task.json",
            "{\"name\": \"DB_PASSWORD\", \"value\": \"@@\"}",
        ),
        ("compose.yml", "    POSTGRES_PASSWORD: @@\n"),
        ("compose.yml", "    - DB_PASSWORD=${DB_PASSWORD:-@@}\n"),
        ("app.properties", "spring.datasource.password=@@\n"),
        ("mail.js", "auth: { user: 'shop', pass: '@@' }"),
        (
            "db.ts",
            "const dbPassword =\n  process.env.DB_PASSWORD ?? `@@`;",
        ),
        ("settings.py", "os.getenv(\"DB_PASSWORD\", \"@@\")"),
        ("backup.sh", "mysqldump -u app -p@@ shop"),
        ("app.ini", "url = postgres://app:@@@db.internal/shop"),
    ];
    for password in ["ostrich-velvet-canyon-marble", "Winter2031", &noise(18)] {
        assert_stopped(&passwords, password, true);
    }
    assert_stopped(&passwords[..7], "ostrich velvet canyon marble", true);
    for stand_in in [
        "${PASSWORD}",
        "changeme",
        "your-password-here",
        "postgres",
        "password123",
    ] {
        assert_stopped(&passwords, stand_in, false);
    }
    let keys = [
        ("auth.js", "export const jwtSigningKey = \"@@\";"),
        ("Web.config", "<add key=\"ApiKey\" value=\"@@\" />"),
        ("wp-config.php", "define('NONCE_SALT', '@@');"),
        ("agent.json", "{\"AWS_BEARER_TOKEN_BEDROCK\": \"@@\"}"),
        ("Dockerfile", "ENV SESSION_SECRET @@\n"),
        ("wrangler.toml", "MAILGUN_KEY = '@@'"),
        ("app.yml", "secret_key_base: >-\n  @@\n"),
        ("tests/live.py", "API_KEY = b'@@'"),
    ];
    assert_stopped(&keys, &noise(32), true);
}

#[test]
fn a_password_is_found_where_no_operator_joins_it_to_a_name() {
    let files = [
        ("Dockerfile", "FROM base\nENV DB_PASSWORD @@\n"),
        ("redis.conf", "port 6379\r\nrequirepass @@\r\n"),
        ("build.gradle", "release {\n    storePassword \"@@\"\n}\n"),
        (
            "vars.tf",
            "variable \"db_password\" {\n  type    = string\n  default = \"@@\"\n}\n",
        ),
        (
            "db.go",
            "sql.Open(\"mysql\", \"app:@@@tcp(db:3306)/shop\")\n",
        ),
        ("get.py", "requests.get(url, auth=(\"bob\", \"@@\"))\n"),
        ("get.go", "req.SetBasicAuth(\"bob\", \"@@\")\n"),
    ];
    for password in ["Winter2031!x", &noise(14)] {
        assert_stopped(&files, password, true);
    }
    for stand_in in ["changeme123", "${DB_PASSWORD}", "password"] {
        assert_stopped(&files, stand_in, false);
    }
    assert_redacted(&["dotnet nuget push app.nupkg -k @@ -s feed"], &noise(30));
}

#[test]
fn random_values_are_seldom_taken_for_words() {
    let mut rng = fastrand::Rng::with_seed(1);
    let letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    for (alphabet, length) in [
        (&letters[..62], 16),
        (&letters[..62], 32),
        (letters, 43),
        ("0123456789abcdef", 32),
        ("abcdefghijklmnopqrstuvwxyz0123456789", 24),
        ("abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)", 50),
    ] {
        let mut missed = Vec::new();
        for _ in 0..1000 {
            let value: String = (0..length)
                .map(|_| char::from(alphabet.as_bytes()[rng.usize(..alphabet.len())]))
                .collect();
            if in_file("app.py", format!("SECRET_KEY = '{value}'").as_bytes()).is_none() {
                missed.push(value);
            }
        }
        assert!(
            missed.len() <= if length < 32 { 10 } else { 2 },
            "{missed:?}"
        );
    }
}

#[test]
fn names_labels_and_selectors_are_carried() {
    let files = [
        ("session.js", "const secret = base64ToUtf8Value\n"),
        ("login.ts", "const login = {\n  password: sha256Digest\n}"),
        ("oauth.py", "token = oauth2AccessTokenV2\n"),
        ("hashers.py", "{\"password\": \"argon2id\"}"),
        ("ingress.yaml", "tls:\n  secret: web-k8s-tls-v2\n"),
        ("de.json", "{\"password\": \"Kennwort(2FA)\"}"),
        (
            "locales/fi.json",
            "{\"password\": \"anna uusi vahva salasana\"}",
        ),
        ("keys.ts", "{ passwordKey: \"signup.step2.label\" }"),
        ("page.ts", "{ password: \"#login-field-2\" }"),
        ("icons.js", "{ password: \"lock-24px\" }"),
        ("form.vue", "{ password: 'must have eight characters' }"),
        ("login.test.ts", "login({ password: 'Winter2031' })"),
        (
            "list.js",
            "<Row key=\"@@\" nextPageToken=\"@@\" publicKey=\"@@\" />",
        ),
        ("app.yml", "api_key_id: @@\npassword_hash: @@\n"),
    ];
    assert_stopped(&files, &noise(32), false);
}

#[test]
fn base64_hides_nothing() {
    let account = format!(
        "{{\"type\": \"service_account\", \"private_key\": {:?}}}",
        pem()
    );
    let url = format!("postgres://app:{}@db.internal/shop", noise(12));
    for secret in [pem(), account, url, format!("ghp_{}", noise(36))] {
        let encoded = STANDARD.encode(secret);
        let wrapped = encoded
            .as_bytes()
            .chunks(76)
            .collect::<Vec<_>>()
            .join(&b'\n');
        for margin in 0..17 {
            let template = format!("data{}: @@\n", " ".repeat(margin));
            assert_stopped(&[("kubeconfig", &template)], &encoded, true);
            assert_redacted(&[&template], wrapped.to_str().unwrap());
        }
    }
    let logins = [
        (".npmrc", "//registry.internal/:_auth=@@\n"),
        ("config.json", "{\"auth\": \"@@\"}"),
        ("api.http", "Authorization: Basic @@"),
    ];
    assert_stopped(&logins, &STANDARD.encode("ci:Winter2031"), true);
    assert_stopped(&logins, &STANDARD.encode("user:password"), false);
    let certificate = STANDARD.encode(pem().replace("RSA PRIVATE KEY", "CERTIFICATE"));
    assert_stopped(
        &[("kubeconfig", "certificate-data: @@")],
        &certificate,
        false,
    );
}

#[test]
fn every_issuers_format_is_found_without_a_name() {
    for (name, prefixes, _, length) in tokens::FORMATS.iter().filter(|format| format.0 != "JWT") {
        for prefix in prefixes.split(' ') {
            let token = format!("{prefix}{}", noise(*length.start()).to_uppercase());
            assert_eq!(
                in_file("a.py", format!("connect('{token}')").as_bytes()),
                Some(*name),
                "{token}"
            );
            assert_redacted(&["used @@."], &token);
        }
    }
    let stateless = format!(
        "ghs_12345_eyJ{}.{}-{}.{}",
        noise(20),
        noise(300),
        noise(9),
        noise(86)
    );
    assert_eq!(
        Secrets::default().redact(&stateless),
        "[redacted GitHub token]"
    );
}

#[test]
fn a_file_with_an_expired_jwt_is_carried() {
    let jwt = |expiry: u64| {
        let claims = STANDARD.encode(format!("{{\"exp\":{expiry}}}"));
        format!(
            "eyJ{}.{}.{}",
            noise(17),
            claims.trim_end_matches('='),
            noise(43)
        )
    };
    let files = [
        ("a.js", "token = '@@'"),
        ("a.http", "Authorization: Bearer @@"),
    ];
    assert_stopped(&files, &jwt(1_500_000_000), false);
    assert_stopped(&files, &jwt(99_000_000_000), true);
}

#[test]
fn a_variables_value_is_erased_from_prose_only_if_it_is_no_plain_word() {
    let knowing = |value: &str| Secrets {
        known: Known::of_variable("DB_PASSWORD", value)
            .into_iter()
            .collect(),
        ..Secrets::default()
    };
    for word in ["postgres", "sunflower", "shop_dev"] {
        let text = format!("Start {word} before the tests");
        assert_eq!(knowing(word).redact(&text), text);
    }
    assert_eq!(
        knowing("sunflower").redact("ok\nsunflower\n"),
        "ok\n[redacted secret value]\n"
    );
    for value in ["plain-words-only", "Winter2031", &noise(20)] {
        assert_eq!(
            knowing(value).redact(&format!("Use {value}!")),
            "Use [redacted secret value]!"
        );
    }
}

#[test]
fn no_mixture_of_syntax_panics() {
    let pieces: Vec<_> = "password|key|_pat=|&sig=| |\n|\\|'|\"|=|:|<<|<|>|-p|-u|--|-|mysql |echo |nests |--private |.env|é|${|(|,|value|://|@|/|sqlplus |htpasswd |sh |EOF|eyJ|.|a1B2c3D4e5F6g7H8| pass:"
        .split('|')
        .chain(["|"])
        .collect();
    for seed in 0..crate::fuzz_rounds(5000) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text: String = (0..rng.usize(..24))
            .map(|_| pieces[rng.usize(..pieces.len())])
            .collect();
        let redacted = Secrets::default().learn_from(&text).redact(&text);
        assert!(
            redacted == text || redacted.contains("[redacted "),
            "{text:?}"
        );
        if in_file("a.yml", text.as_bytes()).is_some() {
            assert_ne!(redacted, text);
        }
    }
}
