use super::*;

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
        assert!(
            Secrets::default().first_in(text.as_bytes()).is_some(),
            "{text}"
        );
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
    assert_eq!(Secrets::default().first_in(jwt.as_bytes()), Some("JWT"));
}

#[test]
fn a_jwt_with_a_chain_of_certificates_in_its_header_is_found() {
    let jwt = format!(
        "eyJ{}.eyJ{}.{}",
        noise(60).repeat(100),
        noise(30),
        noise(43)
    );
    assert_eq!(Secrets::default().first_in(jwt.as_bytes()), Some("JWT"));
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
        assert_eq!(Secrets::default().first_in(text.as_bytes()), None, "{text}");
        assert_eq!(Secrets::default().redact(text), text);
    }
    for code in [
        "pub Token: D3D_HISTORY_TOKEN_0_1,",
        "pub GetToken: SpGetContextTokenFn,",
        "password: Argon2Hash\n",
        "password = \"password123\"",
    ] {
        assert_eq!(Secrets::default().first_in(code.as_bytes()), None, "{code}");
    }
    assert_eq!(
        Secrets::default().first_in(format!("ghp_{}", "x".repeat(36)).as_bytes()),
        None
    );
}

#[test]
fn only_a_new_secret_counts_as_added() {
    let old = format!("a = 'ghp_{}'\n", noise(36));
    let secrets = Secrets::default();
    assert_eq!(
        secrets.added_by(format!("{old}b = 1\n").as_bytes(), old.as_bytes()),
        None
    );
    assert_eq!(
        secrets.added_by(format!("{old}ghp_{}", noise(37)).as_bytes(), old.as_bytes()),
        Some("GitHub token")
    );
}

#[test]
fn a_secret_across_any_read_or_cut_is_redacted() {
    let key = pem();
    for filler in [70_000, 600_000] {
        for offset in (32_560..32_780).step_by(19) {
            let (pad, middle) = (". ".repeat(offset / 2), "- ".repeat(filler / 2));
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
