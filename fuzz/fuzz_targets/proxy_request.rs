//! Whatever a client sends, a host with request rules receives only requests that they allow.
#![no_main]

use fumehood::egress::Target;
use fumehood_fuzz::proxy::{API, exchange};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for (address, received) in exchange(data).delivered {
        // On port 443 the proxy may speak TLS, which this server does not.
        if address.ip() == API && received.first() != Some(&22) {
            check_requests(&received);
        }
    }
});

fn check_requests(mut received: &[u8]) {
    while !received.is_empty() {
        let mut headers = [httparse::EMPTY_HEADER; 300];
        let mut request = httparse::Request::new(&mut headers);
        let length = request.parse(received).expect("a valid head").unwrap();
        assert_eq!(request.method, Some("GET"));

        let path = request.path.unwrap().split('?').next().unwrap();
        assert!(path == "/public" || path.starts_with("/public/"), "{path}");
        let decoded = path.to_ascii_lowercase().replace("%2e", ".").replace("%2f", "/");
        assert!(!decoded.split(['/', '\\', ';']).any(|segment| segment == ".."), "{path}");

        let values = |name: &'static str| {
            let named = request.headers.iter().filter(move |it| it.name.eq_ignore_ascii_case(name));
            named.map(|header| String::from_utf8_lossy(header.value)).collect::<Vec<_>>()
        };
        let [host] = &values("host")[..] else { panic!("not one Host header") };
        assert_eq!(host.parse::<Target>().unwrap().host().name(), Some("api.test"));
        assert!(values("proxy-authorization").is_empty() && values("transfer-encoding").is_empty());
        assert!(values("content-length").iter().all(|length| length.parse() == Ok(0)));
        received = &received[length..];
    }
}
