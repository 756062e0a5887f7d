//! Which of a file's variables are secrets.

use fumehood_redact::{Redactor, Secret};

fn redactor_for(name: &str, value: &str) -> Redactor {
    Redactor::empty().with_secrets(Secret::in_variable(name, value).unwrap())
}

#[test]
fn settings_are_not_secrets() {
    for line in [
        "PORT=3000",
        "NODE_ENV=development",
        "CACHE_STORE=memcached",
        "S3_BUCKET=acme-user-uploads",
        "APP_NAME=My Fine Shop",
        "MAIL_FROM_ADDRESS=hello@shop.example",
        "API_URL=https://api.shop.example/v1/orders",
        "REDIS_PASSWORD=null",
        "PASSWORD_MIN_LENGTH=12",
        "ACCESS_TOKEN_TTL=15m",
        "USE_AUTH=1",
        "API_KEY=${OTHER_KEY}",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/app/account.json",
    ] {
        let (name, value) = line.split_once('=').unwrap();
        assert!(redactor_for(name, value).is_empty(), "{line}");
    }
}

#[test]
fn value_is_a_secret_unless_it_is_shown_to_be_a_setting() {
    for line in [
        "DB_PASSWORD=swordfish",
        "STRIPE_KEY=swordfish",
        "DB=correct-horse",
        "LOG_SERVER=Xk9fLw7Rz4pB2mQv8sT1",
        "ADMIN_USER_PASSWORD=/not/a/path",
        "JAVA_OPTS=-Ddb.password=hunter2!",
    ] {
        let (name, value) = line.split_once('=').unwrap();
        assert_eq!(redactor_for(name, value).redact(value), format!("[REDACTED:{name}]"));
    }
}

#[test]
fn only_the_credentials_in_a_url_are_secrets() {
    let redactor = redactor_for("URL", "postgres://app:p%40ss-horse@database.example/app");
    assert_eq!(redactor.redact("database.example p@ss-horse"), "database.example [REDACTED:URL]");
    let redactor = redactor_for("URL", "https://hooks.example/in/Xk9fLw7Rz4pB2mQv8sT1");
    assert_eq!(
        redactor.redact("hooks.example/in/Xk9fLw7Rz4pB2mQv8sT1"),
        "hooks.example/in/[REDACTED:URL]"
    );
    let short = "postgres://app:abc@database.example/app";
    assert_eq!(redactor_for("URL", short).redact(short), "[REDACTED:URL]");
}
