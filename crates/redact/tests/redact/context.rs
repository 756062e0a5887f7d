//! Credentials that only their name, header, flag or position gives away.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use fumehood_redact::{Kind, Redactor, marker_names};

use crate::check::{assert_leaves, redacted};
use crate::samples::{self, alnum};

/// Each `§` is a secret.
pub const CASES: &[&str] = &[
    "POSTGRES_PASSWORD=§\nPORT=80",
    "export API_TOKEN='§' && run",
    "PGPASSWORD=§ psql",
    "A=1\0DB_PASS=§\0HOME=/root\0",
    "Authorization: Bearer §\r\nAccept: */*",
    "curl -H \"authorization: token §\" -u app:§ https://api.example",
    "curl -u §: https://api.example",
    "Authorization: AWS4-HMAC-SHA256 SignedHeaders=host, Signature=§",
    "Cookie: theme=dark; sid=§; csrf=§",
    "Server=db;Password=§;",
    "Server=db;Pwd=§;Connect Timeout=5",
    "AccountName=a;AccountKey=§;EndpointSuffix=core.example",
    "https://a.example/?password=§#top",
    "https://a.example/b?sv=1&sig=§&se=2",
    "<a href=\"/b?a=1&amp;X-Amz-Signature=§&amp;c=2\">",
    "- name: AWS_SECRET_ACCESS_KEY\n  value: §\n- name: PORT",
    "{\"name\":\"DB_PASSWORD\",\"value\":\"§\"}",
    "ParameterKey=DbPassword,ParameterValue=§",
    "<add key=\"ApiKey\" value=\"§\"/>",
    "<wsse:Password>§</wsse:Password>",
    "{\"clientSecret\":\"§\",\"n\":1}",
    r#"{"log":"{\"api_key\": \"§\"}\n"}"#,
    r#"{"log":"a\nDB_PASS=§\nb"}"#,
    "password: >-\n  §\nuser: app",
    "'passwd' => '§',",
    "const API_KEY: &str = \"§\";",
    "config[\"secret_key\"] = b'§'",
    "Login(user=app, password=§, retries=3)",
    "client.setApiKey(\"§\");",
    "app --password § --verbose",
    "mysqldump -u app -p§ db",
    "| token | § |",
    "API Key: §",
    "Unseal Key 1: §",
    "Password for admin: §",
    "{\"api_key\":§}",
    "password = \"\"\"§\"\"\"",
    "/login?next=%2Fa%3Ftoken%3D§%26b%3D1",
    "The password is §.",
    "\x1b[34m\"token\"\x1b[0m: \x1b[32m\"§\"\x1b[0m",
    "{\"kty\":\"oct\",\"k\":\"§§\"}",
    "kind: Secret\nstringData:\n  smtp: §\ntype: Opaque",
];

/// `text` with each marker as a `§`.
fn with_slots(text: &str) -> String {
    let names: Vec<_> = marker_names(text.as_bytes()).collect();
    names
        .iter()
        .fold(text.to_owned(), |text, name| text.replace(&format!("[REDACTED:{name}]"), "§"))
}

#[track_caller]
fn assert_masks_only(template: &str, secret: &str) {
    let out = redacted(&Redactor::new(), &template.replace('§', secret));
    assert_eq!(with_slots(&out), template.replace("§§", "§"), "{secret:?}");
}

#[test]
fn value_that_its_context_marks_is_masked_and_nothing_else_is() {
    let mut rng = Rng::with_seed(20);
    for case in CASES {
        let len = rng.usize(20..=40);
        assert_masks_only(case, &alnum(&mut rng, len));
    }
}

#[test]
fn nearly_every_random_value_is_taken_for_one() {
    let (redactor, mut rng) = (Redactor::new(), Rng::with_seed(21));
    for alphabet in [samples::ALNUM, samples::HEX, samples::BASE64, samples::URL64] {
        for lead in ["DB_PASSWORD=", "api_key: ", "Authorization: Bearer "] {
            let is_missed = |_: &usize| {
                let len = rng.usize(20..=40);
                !redactor.is_match(format!("{lead}{}", samples::random(&mut rng, alphabet, len)))
            };
            let missed = (0..1000).filter(is_missed).count();
            assert!(missed <= 5, "{missed} of 1,000 after {lead:?} from {alphabet}");
        }
    }
}

#[test]
fn letter_case_of_a_name_changes_nothing() {
    for name in ["password", "PASSWORD", "PassWord", "db.Password", "apiKey", "APIKEY", "Api-Key"] {
        assert_masks_only(&format!("{name}: §"), "Xk9fLw7Rz4pB2mQv8sT1");
    }
}

#[test]
fn password_that_a_person_chose_is_masked_where_it_cannot_be_code() {
    for (template, password) in [
        ("POSTGRES_PASSWORD=§", "postgres"),
        ("  POSTGRES_PASSWORD: §\n", "postgres"),
        ("JWT_SECRET=§", "my-secret-key"),
        ("db.password=§", "mysecretpassword"),
        ("password: \"§\"", "p@ss w0rd!"),
        ("DB_PASSWORD=\"§\"", "correct horse battery"),
        ("DB_PASSWORD=§\n", "a&b;c,d(e\"f#1"),
        ("  password: §", "hunter2"),
        ("  password: §", "correct-horse-battery"),
        ("password = \"§\"", "Summer2024!"),
        ("{\"password\": \"§\"}", r#"say\"hi\"1"#),
        ("--password=§", "letmein"),
        ("machine a.example login ada password §", "hunter2"),
    ] {
        assert_masks_only(template, password);
    }
    assert_masks_only("Authorization: Basic §", &STANDARD.encode("ada:abc123"));
}

#[test]
fn finding_names_the_sort_of_credential_and_a_token_keeps_its_own_name() {
    let secret = alnum(&mut Rng::with_seed(22), 36);
    let findings = Redactor::new().find(format!("DB_PASS={secret} GH_TOKEN=ghp_{secret}"));
    let found: Vec<_> = findings.iter().map(|it| (it.name(), it.kind())).collect();
    assert_eq!(found, [("password", Kind::Context), ("github-token", Kind::Token)]);
}

#[test]
fn redactor_of_known_values_masks_nothing_by_context() {
    let text = format!("{{\"access_token\":\"{}\"}}", alnum(&mut Rng::with_seed(23), 30));
    assert!(Redactor::new().is_match(&text));
    assert_leaves(&crate::check::knowing("correct-horse"), &text);
}

#[test]
fn kubernetes_secret_is_masked_whatever_its_keys_and_a_config_map_is_not() {
    let object = |kind, a: &str, b: &str| {
        format!("apiVersion: v1\ndata:\n  a: {a}\n  empty: \"\"\n  b: {b}\nkind: {kind}\n")
    };
    let (text, binary) = (STANDARD.encode("hunter2"), alnum(&mut Rng::with_seed(24), 32));
    let masked = object("Secret", "[REDACTED:secret]", "[REDACTED:secret]");
    for first in [&text, "[REDACTED:secret]"] {
        let secret = object("Secret", first, &binary);
        assert_eq!(redacted(&Redactor::new(), &secret), masked);
        let crlf = |text: &str| text.replace('\n', "\r\n");
        assert_eq!(redacted(&Redactor::new(), &crlf(&secret)), crlf(&masked));
    }
    assert_leaves(&Redactor::new(), &object("ConfigMap", "production12", "info"));
}

#[test]
fn code_placeholders_paths_and_prose_are_left_alone() {
    for text in [
        "token = next_token()",
        "let password = read_password(&mut stdin)?;",
        "self.api_key = config.api_key_v2",
        "password = args[1]",
        "connect(user=user, password=db_pass2)",
        "    PASSWORD=secret_value,",
        "password: Option<String>,",
        "pub secret: Sha256Hmac,",
        "password: Base64String",
        "password = a+b1;",
        "secret=load_secret",
        "run.sh: line 3: DB_PASSWORD: unbound variable",
        "def login(password: str = None):",
        "if password == other1 {",
        "const PASSWORD_FIELD = \"password\";",
        "url = \"?password=\" + input + \"&x=1\"",
        "Authorization: Bearer ${TOKEN}",
        "Authorization: Bearer <token>",
        "headers = {\"Authorization\": f\"Bearer {api_key}\"}",
        "DB_PASSWORD=$DB_PASSWORD TOKEN=$(cat file) SECRET=%SECRET% API_KEY=",
        "password: ${{ secrets.DB_PASSWORD }}",
        "password: \"{{ vault_db_password }}\"",
        "API_KEY=your-api-key-here PASSWORD=changeme TOKEN=xxxxxxxxxxxxxxxx PASSWORD=********",
        "REDIS_PASSWORD=null USE_AUTH=true MAX_TOKENS=4096 TOKEN_TTL=86400000",
        "PWD=/home/ada/src PASSWORD_FILE=/run/secrets/db SSH_AUTH_SOCK=/tmp/ssh-Xk9fLw7Rz4pB/agent.1",
        "private_key: ./certs/server2024.key",
        "token_url = \"https://login.example/oauth2/v2.0/token\"",
        "src/token.rs:12:fn main() {",
        "secretName: tls-cert-2024",
        "\"password\": \"Enter your password\"",
        "Password: must have 8 characters. The token is invalid.",
        "    Pass 'parameters' to override them.",
        "--- PASS: TestParse2 (0.00s)",
        "{\"password\": 12345678, \"input_tokens\": 1234, \"nextPageToken\": \"Xk9fLw7Rz4pB2mQv8sT1\"}",
        "public_key = \"Xk9fLw7Rz4pB2mQv8sT1\" key_id: Xk9fLw7Rz4pB2mQv8sT1",
        "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==",
        "docker run mysql -p 3306:3306 && mysql -u app -p db1",
    ] {
        assert_leaves(&Redactor::new(), text);
    }
}

#[test]
fn odbc_password_in_braces_may_hold_a_semicolon() {
    let redactor = fumehood_redact::Redactor::new();
    let redacted = redactor.redact("Server=db;Password={Xk9f;Lw7Rz4pB};Port=1");
    assert!(!redacted.contains("Xk9f") && !redacted.contains("Lw7R"), "{redacted}");
    assert!(redacted.ends_with(";Port=1"), "{redacted}");
}
