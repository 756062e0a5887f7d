//! Who may use a Postgres store, and what they can do there.

use super::server::PASSWORD;
use super::*;

async fn refusal(url: &str) -> String {
    format!("{:#}", postgres::open(url).await.err().expect("it was opened"))
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_privileged_role_is_refused() {
    let database = Database::new();
    postgres::migrate(&database.url("setup"), "review_bot").await.unwrap();
    assert!(refusal(&database.url("setup")).await.contains(r#""setup" owns the database"#));
    database.sql("CREATE ROLE admins SUPERUSER");
    let error = postgres::migrate(&database.url("setup"), "admins").await.unwrap_err();
    assert!(error.to_string().contains("is a superuser"), "{error}");
    let changes = [
        ("ALTER ROLE {} SUPERUSER", "is a superuser"),
        ("ALTER ROLE {} CREATEROLE", "can create roles"),
        ("ALTER ROLE {} CREATEDB", "can create databases"),
        ("ALTER ROLE {} BYPASSRLS", "bypasses row security"),
        ("ALTER ROLE {} REPLICATION", "can replicate"),
        (
            "ALTER ROLE {} NOINHERIT; GRANT admins TO {}",
            r#"can become "admins", which is a superuser"#,
        ),
        ("GRANT pg_execute_server_program TO {}", "reaches the files"),
        ("GRANT CREATE ON SCHEMA review_bot TO {}", "can create tables"),
        ("ALTER TABLE packages OWNER TO {}", "owns a table"),
        ("ALTER SCHEMA review_bot OWNER TO {}", "owns the schema"),
    ];
    // A name that needs quoting.
    let name = |number| format!("Role-{number}");
    for number in 0..changes.len() {
        database.sql(&format!("CREATE ROLE {:?} LOGIN PASSWORD '{PASSWORD}'", name(number)));
        postgres::migrate(&database.url("setup"), &name(number)).await.unwrap();
    }
    for (number, (change, cause)) in changes.into_iter().enumerate() {
        let (role, url) = (name(number), database.url(&name(number)));
        postgres::open(&url).await.unwrap();
        database.sql(&change.replace("{}", &format!("{role:?}")));
        let error = refusal(&url).await;
        assert!(error.contains(cause), "{change}: {error}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_restricted_role_cannot_change_the_schema() {
    let fixture = Fixture::new(Kind::Postgres).await;
    let database = fixture.database.as_ref().unwrap();
    fixture.complete(1, Vec::new()).await;
    for change in [
        "CREATE TABLE review_bot.extra (a int)",
        "CREATE SCHEMA extra",
        "CREATE INDEX ON reviews (head)",
        "CREATE FUNCTION review_bot.extra() RETURNS int RETURN 1",
        "ALTER TABLE reviews ADD extra int",
        "UPDATE format SET version = 1",
        "TRUNCATE reviews",
        "DROP TABLE packages",
        "DROP SCHEMA review_bot CASCADE",
    ] {
        let error = fixture.store.pool.execute(change).await.unwrap_err();
        assert_eq!(
            error.as_database_error().unwrap().code().unwrap(),
            "42501",
            "{change}: {error}"
        );
        database.sql(&format!("BEGIN; SET ROLE setup; {change}; ROLLBACK"));
    }
    let error = postgres::migrate(&database.url("review_bot"), "review_bot").await.unwrap_err();
    assert!(error.to_string().contains("needs the set-up account"), "{error}");
    assert_eq!(fixture.statuses().await, ["completed"]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn migrating_is_safe_to_repeat_and_each_mistake_is_named_without_the_url() {
    let database = Database::new();
    let (setup, url) = (database.url("setup"), database.url("review_bot"));
    let error = postgres::migrate(&setup, "nobody").await.unwrap_err();
    assert!(error.to_string().contains(r#"no role "nobody""#), "{error}");
    assert!(refusal(&url).await.contains("run `review-bot migrate --role review_bot`"));
    let migrate = || postgres::migrate(&setup, "review_bot");
    tokio::try_join!(migrate(), migrate(), migrate()).unwrap();

    let checked = url.replace("disable", "verify-full");
    let certificate = database.server.certificate();
    postgres::open(&format!("{checked}&sslrootcert={}", certificate.display())).await.unwrap();
    database.sql("UPDATE format SET version = 2");
    for (url, cause) in [
        (url.clone(), "has version 2"),
        (checked, "UnknownIssuer"),
        (url.replace("dummy", "wrong"), "password authentication failed"),
        (url.replace("%2F", "/"), "percent-encoded"),
        (url.replace("postgres:", "mysql:"), "must be postgres://"),
    ] {
        let error = refusal(&url).await;
        assert!(error.contains(cause) && !error.contains("dummy"), "{error}");
    }
    assert!(migrate().await.unwrap_err().to_string().contains("has version 2"));
}
