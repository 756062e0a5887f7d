//! Who may read reviews, and who may set the digest's URL.

use crate::postgres::Kind;
use crate::world::{World, cases};

cases! {
    a_caller_reads_only_the_reviews_that_github_lets_them_see,
}

fn a_caller_reads_only_the_reviews_that_github_lets_them_see(kind: Kind) {
    let world = World::on(kind, &[]);
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    let record = bot.settled();
    assert_eq!(
        (&record["repository"], &record["findings"][0]["title"]),
        (&"acme/app".into(), &"A flaw".into())
    );

    assert_eq!(bot.records("member"), [record]);
    let asked = world.github.count("GET /user");
    assert_eq!((bot.records("member").len(), world.github.count("GET /user")), (1, asked));
    assert!(bot.records("guest").is_empty() && bot.records("stranger").is_empty());
    let earlier =
        bot.request("GET /api/reviews?before=1", &[("authorization", "Bearer owner")], "");
    assert!(earlier.1.contains(r#""reviews":[]"#));
    for headers in [&[][..], &[("authorization", "Bearer made-up")]] {
        let (status, body) = bot.request("GET /api/reviews", headers, "");
        assert!(status == 401 && !body.contains("made-up"), "{body}");
    }
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn only_an_admin_sets_the_digest_url_and_it_is_never_shown_or_stored_in_the_clear() {
    let world = World::new(&[("requirements.txt", "sound==1.0\n")]);
    let bot = world.serve(&[]);
    let url = r#"{"url": "https://chat.example.test/T0KEN"}"#;
    for (user, line, body, expected) in [
        ("nobody", "PUT /api/installations/42/digest", url, 401),
        ("stranger", "PUT /api/installations/42/digest", url, 403),
        ("guest", "PUT /api/installations/42/digest", url, 403),
        ("member", "PUT /api/installations/42/digest", url, 403),
        ("member", "DELETE /api/installations/42/digest", "", 403),
        ("owner", "PUT /api/installations/43/digest", url, 403),
        ("owner", "PUT /api/installations/42/digest", r#"{"url": "https://localhost/T0KEN"}"#, 400),
        ("owner", "PUT /api/installations/42/digest", r#""T0KEN""#, 400),
        ("owner", "PUT /api/installations/42/digest", url, 204),
        ("stranger", "PUT /api/installations/43/digest", url, 204),
        ("stranger", "DELETE /api/installations/43/digest", "", 204),
    ] {
        let (status, reply) =
            bot.request(line, &[("authorization", &format!("Bearer {user}"))], body);
        assert!(status == expected && !reply.contains("T0KEN"), "{user} {line}: {status} {reply}");
    }
    assert_eq!(world.stored().matches("v1.").count(), 1);
    assert!(!format!("{}{}", world.stored(), bot.log()).contains("T0KEN"));

    // The base has no advisory, so nothing is sent. The pull request's own packages do not count.
    world.repo.commit(&[("requirements.txt", "demo==1.0\n")]);
    bot.tell(&world.event("opened"));
    bot.settled();
    assert!(world.stored().contains(r#"[["PyPI","sound","1.0"]]"#));
    std::fs::write(world.path("app.pem"), crate::world::APP_KEY.replace('\n', "\r\n")).unwrap();
    let mut digest = world.command("digest");
    // Were it to send, it would do so to the mock.
    let digest = digest.env("https_proxy", &world.github.url).output().unwrap();
    assert!(digest.status.success(), "{digest:?}");
    assert_eq!(world.github.count("POST /v1/querybatch"), 1);
}
