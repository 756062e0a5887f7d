//! What real tools print.

use std::collections::BTreeMap;

use fastrand::Rng;
use fumehood_redact::Redactor;

use crate::check::redacted;
use crate::tool_output;

/// Each of these has one secret that nothing before it marks. The README lists them as limits.
const WITH_ONE_MISS: [&str; 3] =
    ["Node, an Ed25519 JWK", "a Go MySQL data source", "a Vault table"];

#[test]
fn secrets_in_the_output_of_real_tools_are_masked() {
    let (redactor, mut rng) = (Redactor::new(), Rng::with_seed(30));
    let mut counts = BTreeMap::<_, (usize, usize)>::new();
    for sample in (0..20).flat_map(|_| tool_output::samples(&mut rng)) {
        let (masked, planted) = counts.entry(sample.name).or_default();
        *masked += sample.masked_by(&redactor);
        *planted += sample.secrets.len();
    }
    assert!(counts.len() >= 60);
    let (masked, planted) = counts.values().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    counts.retain(|name, (masked, planted)| {
        let expected = *planted - if WITH_ONE_MISS.contains(name) { 20 } else { 0 };
        *masked * 100 < expected * 95
    });
    assert!(counts.is_empty() && masked * 100 >= planted * 95, "{masked} of {planted}: {counts:?}");
}

#[test]
fn rest_of_a_tools_output_is_unchanged() {
    let redactor = Redactor::new();
    for sample in tool_output::samples(&mut Rng::with_seed(31)) {
        redacted(&redactor, &sample.text);
        for finding in redactor.find(&sample.text) {
            let (start, end) = (finding.span().start as usize, finding.span().end as usize);
            // A mask may take in a token's prefix, base64's padding, or a key's BEGIN and END lines.
            let (before, after) = if finding.name() == "private-key" { (64, 48) } else { (16, 5) };
            let is_planted = sample.secrets.iter().any(|secret| {
                start < secret.end && secret.start <= start + before && end <= secret.end + after
            });
            assert!(is_planted, "{}: {:?}", sample.name, &sample.text[start..end]);
        }
    }
}
