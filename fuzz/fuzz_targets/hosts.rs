//! Hosts, targets and rules have one spelling, and no spelling of an address that is not public
//! gets past `allow *`.
#![no_main]

use std::fmt::{Debug, Display};
use std::net::IpAddr;
use std::str::FromStr;

use fumehood::egress::{Decision, Host, HostPattern, RequestRule, Rules, Target};
use fumehood_fuzz::assert_printable;

libfuzzer_sys::fuzz_target!(|text: &str| {
    round_trip::<Host>(text);
    round_trip::<HostPattern>(text);
    round_trip::<RequestRule>(text);
    let Some(target) = round_trip::<Target>(text) else { return };

    let everything = Rules::new().allow("*:*".parse().unwrap());
    if let Decision::Allowed(_) = everything.decide(&target) {
        assert!(!is_local(target.host()), "{target}");
    }
    let denying = everything.deny(target.host().to_string().parse().unwrap());
    assert!(matches!(denying.decide(&target), Decision::Denied(_)), "{target}");
});

fn round_trip<T: FromStr<Err: Display + Debug> + Display + Debug + PartialEq>(
    text: &str,
) -> Option<T> {
    let value = text.parse::<T>().inspect_err(|error| assert_printable(&error.to_string())).ok()?;
    let shown = value.to_string();
    assert!(shown.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{shown:?}");
    assert_eq!(shown.parse::<T>().unwrap(), value);
    Some(value)
}

/// By the standard library's tables. A resolver would read a name that ends in a number as an address.
fn is_local(host: &Host) -> bool {
    match host.address().map(|address| address.to_canonical()) {
        Some(IpAddr::V4(it)) => {
            it.is_loopback() || it.is_private() || it.is_link_local() || it.is_unspecified()
        }
        Some(IpAddr::V6(it)) => {
            it.is_loopback()
                || it.is_unique_local()
                || it.is_unicast_link_local()
                || it.is_unspecified()
        }
        None => host.to_string().rsplit('.').next().unwrap().bytes().all(|b| b.is_ascii_digit()),
    }
}
