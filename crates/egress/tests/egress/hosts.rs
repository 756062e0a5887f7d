//! Hosts, patterns and decisions, with no I/O.

use fumehood_egress::{Decision, Host, HostPattern, RequestRule, Rules, Target};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::rig::rules;

fn explain(rules: &Rules, target: &str) -> String {
    rules.decide(&target.parse().unwrap()).to_string()
}

fn allows(rules: &Rules, target: &str) -> bool {
    matches!(rules.decide(&target.parse().unwrap()), Decision::Allowed(_))
}

#[test]
fn every_spelling_of_a_host_is_one_host_in_rules_and_requests() {
    let groups: [&[&str]; 4] = [
        &[
            "example.test",
            "EXAMPLE.Test",
            "example.test.",
            "ｅｘａｍｐｌｅ。test",
            "exam\u{ad}ple.test",
        ],
        &["xn--bcher-kva.test", "bücher.test", "BÜCHER.test.", "bu\u{308}cher.test"],
        &[
            "11.0.0.1",
            "11.1",
            "0xb.0.0.1",
            "013.0.0.01",
            "184549377",
            "11.0.0.1.",
            "[::ffff:b00:1]",
        ],
        &["[2600::1]", "2600::1", "[2600:0:0:0:0:0:0:0001]"],
    ];
    for group in groups {
        for rule in group {
            assert_eq!(rule.parse::<Host>().unwrap().to_string(), group[0]);
            for request in group {
                assert!(allows(&rules(&format!("allow {rule}")), request), "{rule} {request}");
                assert!(
                    !allows(&rules(&format!("allow *; deny {rule}")), request),
                    "{rule} {request}"
                );
            }
        }
    }
}

#[test]
fn hosts_that_a_resolver_could_read_otherwise_are_refused() {
    let (long_label, long_name) = ("a".repeat(64), "a.".repeat(128));
    for text in [
        "",
        ".",
        "a..test",
        "a.test..",
        "evil.test\0.a.test",
        "a.test\n",
        "a\t.test",
        "a .test",
        "a%2etest",
        "user@a.test",
        "a.test/x",
        "a.test\\x",
        "a.test#",
        "a.test?",
        "a.test:80",
        "*.test",
        "a$b.test",
        "[::1",
        "[fe80::1%eth0]",
        "[a.test]",
        "1.2.3.4.5",
        "256.0.0.1",
        "a.0x10",
        "\u{202e}a.test",
        &long_label,
        &long_name,
    ] {
        let message = text.parse::<Host>().expect_err(text).to_string();
        assert!(!message.contains(char::is_control), "{message:?}");
    }
}

#[test]
fn patterns_match_only_their_own_hosts_and_ports() {
    for (rule, covered, others) in [
        ("a.test", "a.test:443 a.test:80", "a.test:22 b.a.test aa.test a.test.evil.test"),
        ("a.test:22", "a.test:22", "a.test:443"),
        ("a.test:*", "a.test:22 a.test:443", "b.test:22"),
        ("*.a.test", "b.a.test c.b.a.test", "a.test ba.test b.a.test:22"),
        ("*:*", "a.test:1 11.0.0.1", "localhost:80 127.0.0.1:80 [::1]:80 0.0.0.0 10.0.0.1"),
        ("localhost:80", "localhost:80 127.1:80", "localhost:81 127.0.0.2:80 [::1]:80"),
    ] {
        let rules = rules(&format!("allow {rule}"));
        assert!(covered.split(' ').all(|target| allows(&rules, target)), "{rule}");
        assert!(!others.split(' ').any(|target| allows(&rules, target)), "{rule}");
    }
    assert!(!allows(&Rules::new(), "a.test"));
}

#[test]
fn a_decision_names_its_rule_or_the_flag_that_would_allow_it() {
    let rules = rules("allow *.a.test; private b.test:22; deny no.a.test; allow c.test");
    for (target, line) in [
        ("x.a.test", "allowed by the rule `allow *.a.test`"),
        ("b.test:22", "allowed by the rule `allow_private b.test:22`"),
        ("https://c.test/x?y", "allowed by the rule `allow c.test`"),
        (
            "no.a.test",
            "denied no.a.test:443: the rule `deny no.a.test` covers it; to allow it, remove that rule",
        ),
        (
            "d.test:80",
            "denied d.test:80: no rule allows this host and port; to allow it, add --allow d.test",
        ),
    ] {
        assert_eq!(explain(&rules, target), line);
    }
}

#[test]
fn the_flag_in_a_denial_does_allow_it() {
    for target in
        ["a.test:443", "a.test:22", "localhost:80", "[::1]:3000", "10.0.0.1:80", "[fd00::1]:22"]
    {
        let Decision::Denied(denial) = Rules::new().decide(&target.parse().unwrap()) else {
            panic!("{target}")
        };
        let flag = denial.flag().unwrap().replace("--allow-private", "private").replace("--", "");
        rules(&flag).validate().unwrap();
        assert!(allows(&rules(&flag), target), "{flag}");
    }
}

#[test]
fn mistaken_rules_name_the_cause() {
    for (text, cause) in [
        ("https://a.test", "no scheme"),
        ("10.0.0.0/8", "address range"),
        ("a.test,b.test", "one host"),
        (".a.test", "`*.example.com`"),
        ("a.*.test", "only at the start"),
        ("*.1.2.3.4", "no subdomains"),
        ("a.test:0", "1 to 65535"),
        ("a.test:+80", "1 to 65535"),
        ("a.test:65536", "1 to 65535"),
        ("", "empty"),
    ] {
        assert!(text.parse::<HostPattern>().unwrap_err().to_string().contains(cause), "{text}");
    }
    for text in [
        "a.test/x",
        "GET a.test",
        "GET https://a.test/",
        "GET a.test/x?y",
        "GET a.test/**/x",
        "GET a.test/x*",
        "GET,* a.test/",
        "GET a.test/../x",
    ] {
        assert!(text.parse::<RequestRule>().is_err(), "{text}");
    }
    for (entries, cause) in [
        ("allow localhost", "name one port"),
        ("allow 127.0.0.1:*", "name one port"),
        ("private *", "every private network"),
        ("allow a.test:8443; request GET a.test/", "add --allow a.test"),
        ("allow a.test; deny a.test; request GET a.test/", "remove the rule `deny a.test`"),
    ] {
        assert!(rules(entries).validate().unwrap_err().to_string().contains(cause), "{entries}");
    }
}

#[test]
fn rules_are_stored_as_the_text_of_their_flags() {
    let rules = rules("allow A.test.:22; private *.b.test; deny ::1; request get a.test:22/x/*");
    let stored = r#"{"allow":["a.test:22"],"allow_private":["*.b.test"],"deny":["[::1]"],"requests":["GET a.test:22/x/*"]}"#;
    assert_eq!(serde_json::to_string(&rules).unwrap(), stored);
    assert_eq!(serde_json::from_str::<Rules>(stored).unwrap(), rules);
    assert!(serde_json::from_str::<Rules>(r#"{"alow":[]}"#).is_err());
    assert!(serde_json::from_str::<Rules>(r#"{"allow":["a b"]}"#).is_err());
}

#[test]
fn loopback_ports_are_those_granted_and_not_denied() {
    let rules = rules(
        "allow localhost:1; allow 127.1:1; private [::1]:2; allow 127.0.0.1:3; deny localhost:3; allow *:4",
    );
    assert_eq!(format!("{:?}", rules.loopback_ports()), "[127.0.0.1:1, [::1]:2]");
}

const PATTERN: &str = r"(\*|(\*\.)?([ab]\.){0,2}test)(:(22|443|\*))?";
const TARGET: &str = r"([ab]\.){0,3}test:(22|80|443)";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 1024, ..Default::default() })]

    #[test]
    fn a_parsed_host_prints_as_plain_text_that_parses_to_itself(text in r"[a-cA0-9x.:\[\]%_\-ü。\u{ad}\x00 ]{0,10}|\PC{0,6}") {
        if let Ok(host) = text.parse::<Host>() {
            let printed = host.to_string();
            prop_assert!(printed.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-_.:[]".contains(&b)));
            prop_assert_eq!(printed.parse::<Host>().unwrap(), host);
        }
        if let Ok(pattern) = text.parse::<HostPattern>() {
            prop_assert_eq!(pattern.to_string().parse::<HostPattern>().unwrap(), pattern);
        }
    }

    #[test]
    fn deny_wins_over_every_allow_in_any_order(allowed in prop::collection::vec(PATTERN, 0..4), denied in PATTERN, target in TARGET) {
        let (denied, target): (HostPattern, Target) = (denied.parse().unwrap(), target.parse().unwrap());
        let mut rules = Rules::new().allow(target.clone().into()).allow_private(target.clone().into());
        rules.allow.extend(allowed.iter().map(|text| text.parse::<HostPattern>().unwrap()));
        rules.deny = vec!["other.invalid".parse().unwrap(), denied.clone()];
        let every_port: HostPattern = match denied.port() {
            None if !denied.to_string().ends_with(":*") => format!("{denied}:*").parse().unwrap(),
            _ => denied,
        };
        for _ in 0..2 {
            prop_assert_eq!(matches!(rules.decide(&target), Decision::Denied(_)), every_port.matches(&target));
            rules.allow.reverse();
            rules.deny.reverse();
        }
    }

    #[test]
    fn patterns_that_share_a_target_are_seen_to_overlap(allowed in PATTERN, other in PATTERN, target in TARGET) {
        let (rules, other) = (Rules::new().allow(allowed.parse().unwrap()), other.parse::<HostPattern>().unwrap());
        if allows(&rules, &target) && other.matches(&target.parse().unwrap()) {
            // A request rule is valid only if its hosts overlap with a grant.
            let rules = rules.request(format!("GET {other}/").parse().unwrap());
            prop_assert!(rules.validate().is_ok());
        }
    }
}
