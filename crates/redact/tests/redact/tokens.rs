//! Tokens that are known only by their form.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use fumehood_redact::{Redactor, token_kinds};

use crate::check::{assert_leaves, knowing, redacted};
use crate::samples::{self, Token, alnum, wrap};

fn sample(kind: &str) -> Token {
    samples::tokens(&mut Rng::with_seed(4)).into_iter().rfind(|token| token.kind == kind).unwrap()
}

#[test]
fn every_kind_is_masked_exactly_and_named() {
    let tokens = samples::tokens(&mut Rng::with_seed(5));
    // This one exists only inside base64, and has a test of its own.
    let sampled: BTreeSet<_> = tokens.iter().map(|it| it.kind).chain(["docker-config"]).collect();
    assert_eq!(sampled, token_kinds().collect());
    assert!(sampled.len() >= 100);
    for token @ Token { kind, lead, trail, .. } in &tokens {
        let out = redacted(&Redactor::new(), &format!("({}),", token.text()));
        assert_eq!(out, format!("({lead}[REDACTED:{kind}]{trail}),"));
    }
}

#[test]
fn every_kind_is_masked_whole_in_every_context() {
    let (redactor, mut rng) = (Redactor::new(), Rng::with_seed(6));
    for token in samples::tokens(&mut rng) {
        for planted in samples::contexts(&token, &mut rng) {
            let secret = planted.secret.start as u64..planted.secret.end as u64;
            let spans: Vec<_> = redactor.find(&planted.text).iter().map(|it| it.span()).collect();
            let is_whole =
                matches!(&*spans, [it] if it.start <= secret.start && secret.end <= it.end);
            assert!(is_whole, "{} {}: {spans:?} for {secret:?}", token.kind, planted.context);
            let (out, _) = crate::check::streamed(&redactor, planted.text.as_bytes().chunks(7));
            assert_eq!(out, redactor.redact(&planted.text).as_bytes());
        }
    }
}

#[test]
fn full_stop_after_a_token_is_kept() {
    for token in samples::tokens(&mut Rng::with_seed(7)) {
        let out = Redactor::new().redact(&format!("{}.", token.text())).into_owned();
        assert_eq!(out, format!("{}[REDACTED:{}]{}.", token.lead, token.kind, token.trail));
    }
}

#[test]
fn colour_at_any_place_does_not_hide_a_token() {
    for kind in ["github-token", "hugging-face-token", "aws-key-id", "aws-secret-key"] {
        let Token { lead, secret, .. } = sample(kind);
        let coloured =
            (1..secret.len()).map(|at| [&secret[..at], "\x1b[0m", &secret[at..]].concat());
        for secret in coloured.chain([wrap(&secret, 1, "\x1b[32m"), wrap(&secret, 1, "\u{200d}")]) {
            let out = Redactor::new().redact(&[lead, &secret].concat()).into_owned();
            assert_eq!(out, format!("{lead}[REDACTED:{kind}]"));
        }
    }
}

#[test]
fn token_that_has_grown_is_masked_to_its_end() {
    for len in [37, 500, 49_148, 49_149, 200_000] {
        let text = format!("(ghp_{}) next", alnum(&mut Rng::with_seed(8), len));
        assert_eq!(redacted(&Redactor::new(), &text), "([REDACTED:github-token]) next", "{len}");
    }
}

#[test]
fn token_wrapped_by_a_terminal_is_masked() {
    let key = sample("anthropic-api-key").secret;
    for width in [20, 40, 80] {
        let out = redacted(&Redactor::new(), &format!("{}\r\nnext", wrap(&key, width, "\r\n")));
        assert_eq!(out, "[REDACTED:anthropic-api-key]\r\nnext");
    }
    let out = redacted(&Redactor::new(), &format!("{}\nnext", &key[..70]));
    assert_eq!(out, "[REDACTED:anthropic-api-key]\nnext");
}

#[test]
fn token_is_found_wherever_wrapped_base64_breaks_it() {
    let token = sample("github-token").secret;
    for lead in 0..60 {
        let encoded = STANDARD.encode(format!("{}{token} and so on", " ".repeat(lead)));
        let out = redacted(&Redactor::new(), &wrap(&encoded, 76, "\n"));
        let (before, after) = out.split_once("[REDACTED:github-token]").unwrap();
        assert!(
            before.trim_end().len() * 6 / 8 < lead + "ghp_".len() && after.len() <= 18,
            "{out}"
        );
    }
}

#[test]
fn secrets_that_touch_are_both_masked() {
    let (github, hugging_face) =
        (sample("github-token").secret, sample("hugging-face-token").secret);
    assert_eq!(redacted(&Redactor::new(), &github.repeat(2)), "[REDACTED:github-token]");
    let out =
        redacted(&knowing("password1").with_token_kinds(), &format!("password1{hugging_face}"));
    assert_eq!(out, "[REDACTED:K][REDACTED:hugging-face-token]");
}

#[test]
fn aws_secret_needs_a_name_before_it() {
    let (secret, redactor) = (sample("aws-secret-key").secret, Redactor::new());
    assert_leaves(&redactor, &format!("digest = {secret}"));
    for lead in [
        "\"SecretAccessKey\": \"",
        "\\\"SecretAccessKey\\\":\\\"",
        "<SecretAccessKey>",
        "AWS Secret Access Key: ",
        "env[\"AWS_SECRET_ACCESS_KEY\"] = '",
        "\x1b[34;1m\"SecretAccessKey\"\x1b[0m: \x1b[0;32m",
    ] {
        let out = redacted(&redactor, &format!("{lead}{secret}"));
        assert_eq!(out, format!("{lead}[REDACTED:aws-secret-key]"));
    }
    let row = format!("AKIA{},{secret}", &sample("aws-key-id").secret[4..]);
    assert_eq!(redacted(&redactor, &row), "[REDACTED:aws-key-id],[REDACTED:aws-secret-key]");
}

#[test]
fn private_key_is_masked_however_its_lines_are_dressed() {
    let (key, redactor) = (sample("private-key").secret, Redactor::new());
    let breaks =
        ["\r\n", " ", "\\n", "\\\\n", "\n    ", "\n  12\t", "\\n\" +\n  \"", "\n[12:00:01] app: "];
    for line_break in breaks {
        let out = redacted(&redactor, &format!("<{}>", key.replace('\n', line_break)));
        assert_eq!(out, "<[REDACTED:private-key]>", "{line_break:?}");
    }
    let encrypted =
        key.replacen('\n', "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n", 1);
    assert_eq!(redacted(&redactor, &encrypted), "[REDACTED:private-key]");
    assert_eq!(
        redacted(&redactor, &format!("{}\n(cut)", &key[..205])),
        "[REDACTED:private-key]\n(cut)"
    );
    assert_leaves(&redactor, &key.replace("OPENSSH PRIVATE", "PUBLIC"));
    assert_leaves(&redactor, &format!(r#"{{"a":"{}","b":["{}"]}}"#, &key[..35], &key[36..106]));
    assert_leaves(&redactor, &format!(r#"{{"a":"{}","b":["]{}"]}}"#, &key[..35], &key[36..106]));
}

#[test]
fn only_the_password_of_a_url_is_masked() {
    for (url, password) in [
        ("redis://:PW@cache.example:6379", "s3cret"),
        ("amqp://guest:PW@host.example/a@b", "p@ss:w0rd"),
        (r#"{"url":"https:\/\/me:PW@host.example\/"}"#, "a%2Fb%40c"),
        ("mongodb://me:PW@a.example,me@b.example", "$3cr3t"),
    ] {
        let out = redacted(&Redactor::new(), &url.replace("PW", password));
        assert_eq!(out, url.replace("PW", "[REDACTED:url-password]"));
    }
}

#[test]
fn url_password_may_hold_unescaped_delimiters() {
    let masked = "postgres://app:[REDACTED:url-password]@db.example/app";
    let url = |password: &str| format!("postgres://app:{password}@db.example/app");
    for delimiter in ["/", "#", "?", "[", "{", "é", "@Tq2m=", "@Tq2m/", "<", "]"] {
        let url = url(&format!("Xk9f{delimiter}Lw7Rz4pB"));
        assert_eq!(redacted(&Redactor::new(), &url), masked);
    }
    let (redactor, mut rng) = (Redactor::new(), Rng::with_seed(13));
    for _ in 0..1000 {
        let url = url(&samples::random(&mut rng, samples::BASE64, 32));
        assert_eq!(redactor.redact(&url), masked, "{url}");
    }
}

#[test]
fn token_in_a_urls_user_name_is_masked_and_its_filler_is_not() {
    let token = alnum(&mut Rng::with_seed(14), 32);
    for rest in [":x-oauth-basic@git.example/r", "@git.example/r", ":@git.example/r"] {
        let out = redacted(&Redactor::new(), &format!("https://{token}{rest}"));
        assert_eq!(out, format!("https://[REDACTED:url-password]{rest}"));
    }
}

#[test]
fn port_before_an_at_sign_is_not_a_password() {
    for url in [
        "https://registry.example:4873/@acme/lib",
        "http://registry:4873/@acme%2flib/-/lib-1.0.0.tgz",
        "http://localhost:3000/users?email=Xk9fLw7Rz4pB@mail.example",
        "http://web:${PORT}/img/logo@2x.png http://host:port/a@b",
        "git+ssh://git@git.example:acme/lib.git@v1.2",
        "redis://cache:6379\0MAIL=ada@mail.example",
    ] {
        assert_leaves(&Redactor::new(), url);
    }
}

#[test]
fn pull_secret_is_masked_though_its_login_is_encoded_twice() {
    let login = STANDARD.encode(format!("app:{}", alnum(&mut Rng::with_seed(15), 20)));
    let config = serde_json::json!({"auths": {"registry.example": {"auth": login}}});
    for config in [format!("{config}"), format!("{config:#}")] {
        let out = redacted(&Redactor::new(), &format!("{}\nnext", STANDARD.encode(config)));
        let (before, after) = out.split_once("[REDACTED:docker-config]").unwrap();
        assert!(before.len() <= 5 && after == "\nnext", "{out}");
    }
}

#[test]
fn text_after_an_encoded_token_is_never_lost() {
    let redactor = Redactor::new();
    let lines = ["\n\ndata: next", "\ndata: next", "\r\ndone\r\n", "\nOK\n", "\n  added 3 files"];
    for token in ["github-token", "jwt", "stripe-key", "vault-token"].map(sample) {
        // Each length of the line, so that every width at which base64 is wrapped comes up.
        for user in (1..24).map(|len| "u".repeat(len)) {
            let plain = format!("{user}:{}", token.secret);
            for encoded in [STANDARD.encode(&plain), samples::hex(plain.as_bytes())] {
                for after in lines {
                    let out = redactor.redact(&format!("{encoded}{after}")).into_owned();
                    assert!(out.ends_with(&format!("]{after}")), "{out:?}");
                }
            }
        }
    }
    let encoded = STANDARD.encode(format!("user:{}", sample("github-token").secret));
    assert!(redacted(&redactor, &format!("{encoded}{}", lines[0])).ends_with(lines[0]));
}

#[test]
fn text_after_a_plain_token_is_never_lost() {
    let token = sample("github-token").secret;
    for (token, after) in [(&token[..], "\0HOME=/root"), (&token[..36], "\nCompiling lib")] {
        let out = redacted(&Redactor::new(), &format!("{token}{after}"));
        assert_eq!(out, format!("[REDACTED:github-token]{after}"));
    }
}

#[test]
fn control_character_at_any_place_does_not_hide_a_token_or_a_value() {
    let (token, value) = (sample("github-token").secret, alnum(&mut Rng::with_seed(16), 20));
    let redactor = knowing(&value).with_token_kinds();
    for (secret, marker) in [(&token, "[REDACTED:github-token]"), (&value, "[REDACTED:K]")] {
        for control in ["\0", "\x07", "\x08", "\x7f", "\u{9b}"] {
            for at in 1..secret.len() {
                let text = [&secret[..at], control, &secret[at..]].concat();
                assert_eq!(redactor.redact(&text), marker, "{text:?}");
            }
        }
    }
}

#[test]
fn utf16_is_masked_in_either_byte_order() {
    let mut rng = Rng::with_seed(17);
    let [known, password, in_url] = [(); 3].map(|()| alnum(&mut rng, 24));
    let token = sample("github-token").secret;
    let text =
        format!("a {known}\r\n{token}\r\nDB_PASSWORD={password}\r\ndb://u:{in_url}@h\r\nend");
    let expected = "a [REDACTED:K]\r\n[REDACTED:github-token]\r\n\
                    DB_PASSWORD=[REDACTED:password]\r\ndb://u:[REDACTED:url-password]@h\r\nend";
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide = String::from_utf8(text.encode_utf16().flat_map(bytes_of).collect()).unwrap();
        let out = redacted(&knowing(&known).with_token_kinds(), &wide);
        assert_eq!(out.replace('\0', ""), expected);
    }
}

#[test]
fn identifiers_and_placeholders_with_a_tokens_prefix_are_left_alone() {
    for text in [
        "hf_someVeryLongIdentifierOfOnlyLetters",
        &format!("ghp_{} sk-ant-api03-{}", "x".repeat(36), "X".repeat(95)),
        "glpat-your-personal-access-token xoxb-0000000000-0000000000-xxxxxxxxxxxx",
    ] {
        assert_leaves(&Redactor::new(), text);
    }
}

#[test]
fn no_generated_token_is_taken_for_a_placeholder() {
    let (redactor, mut rng) = (Redactor::new(), Rng::with_seed(18));
    for _ in 0..5000 {
        let letters = format!("hf_{}", samples::random(&mut rng, samples::LETTERS, 34));
        let short = format!("glpat-{}", samples::random(&mut rng, samples::URL64, 20));
        assert!(redactor.is_match(&letters) && redactor.is_match(&short), "{letters} {short}");
    }
}

#[test]
fn code_templates_hashes_and_cursors_are_left_alone() {
    let cursor = STANDARD.encode(r#"{"id":12345,"sort":"created_at","direction":"next"}"#);
    for text in [
        "Authorization: Bearer ${TOKEN}",
        "postgres://{user}:{password}@host",
        "postgres://$USER:$PASSWORD@host https://u:${PW}@host https://%s:%s@host ftp://u:***@host",
        "https://user:<password>@host http://localhost:8080/a@b ssh://git@host:22 http://[::1]:80",
        "token = next_token()",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        "id 123e4567-e89b-12d3-a456-426614174000",
        &format!("?cursor={cursor}&x={cursor}.{cursor}.{cursor}"),
        "aws_secret_access_key = load_the_secret_access_key_from_the_environment()",
        "if line == \"-----BEGIN PRIVATE KEY-----\" { until(\"-----END PRIVATE KEY-----\") }",
        "task-proj-management-and-planning-for-the-next-quarter-of-the-year",
        "SLACK=xoxb-your-bot-token-goes-here-please hf_hub_download npm_config_registry",
        "pk_live_0123456789abcdefghijklmn ACCAGTTGACCAGTTGACCAGTTG",
    ] {
        assert_leaves(&Redactor::new(), text);
    }
}
