//! The built-in token kinds.
//!
//! Few vendors promise a format. So a kind is a family of prefixes and a least length, a token is
//! masked to its end however long it has become, and no checksum may veto it.

use super::class::{ALNUM, BASE64, Class, DOTTED, PATH, UPPER, URL64, WORD};
use Guard::{Anywhere, Chance, Encoded, WordStart};

pub(super) struct TokenKind {
    pub name: &'static str,
    pub prefixes: &'static [&'static str],
    pub guard: Guard,
    pub shape: Shape,
}

/// How much more than its prefix and length it takes to believe in a token.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guard {
    /// Nothing else has this prefix.
    Anywhere,
    /// The prefix also ends ordinary words, as `sk-` does in `task-`.
    WordStart,
    /// The prefix turns up by chance: it must start a word, outside a run of base64, and the body
    /// must be varied.
    Chance,
    /// The prefix is a name, and is needed only inside base64 or hex. In plain text the name is
    /// found by looking back from the body, which allows for more spellings.
    Encoded,
}

/// What follows the prefix.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Body(Body),
    /// A body that starts with a digit, unlike `xoxb-your-token-goes-here`.
    NumberedBody(Body),
    /// A body of base64 that only the name before it gives away.
    Named {
        min: usize,
    },
    AzureSecret,
    Jwt,
    PrivateKey,
    UrlPassword,
}

#[derive(Clone, Copy)]
pub(super) struct Body {
    pub class: Class,
    pub min: usize,
    /// A body that is shorter than this at the end of a line may have been wrapped.
    pub usual: usize,
}

const fn body(class: Class, min: usize, usual: usize) -> Shape {
    Shape::Body(Body { class, min, usual })
}

const fn numbered(class: Class, min: usize) -> Shape {
    Shape::NumberedBody(Body { class, min, usual: min })
}

const fn kind(
    name: &'static str,
    prefixes: &'static [&'static str],
    guard: Guard,
    shape: Shape,
) -> TokenKind {
    TokenKind { name, prefixes, guard, shape }
}

/// Where two kinds match at one place, the longer match wins, and then the earlier row.
#[rustfmt::skip]
pub(super) static KINDS: &[TokenKind] = &[
    kind("anthropic-api-key", &["sk-ant-api"], Anywhere, body(URL64, 40, 98)),
    kind("anthropic-admin-key", &["sk-ant-admin"], Anywhere, body(URL64, 40, 98)),
    kind("anthropic-oauth-token", &["sk-ant-oat", "sk-ant-ort"], Anywhere, body(URL64, 40, 98)),
    kind("openai-key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], WordStart, body(URL64, 40, 48)),
    kind("openai-legacy-key", &["sk-"], Chance, body(ALNUM, 40, 48)),
    kind("openrouter-key", &["sk-or-v1-"], Anywhere, body(ALNUM, 40, 64)),
    kind("groq-key", &["gsk_"], Anywhere, body(ALNUM, 40, 52)),
    kind("xai-key", &["xai-"], Anywhere, body(ALNUM, 40, 80)),
    kind("perplexity-key", &["pplx-"], Anywhere, body(ALNUM, 40, 48)),
    kind("hugging-face-token", &["hf_", "api_org_"], WordStart, body(ALNUM, 30, 34)),
    kind("replicate-token", &["r8_"], WordStart, body(ALNUM, 32, 37)),
    kind("langsmith-key", &["lsv2_pt_", "lsv2_sk_"], Anywhere, body(WORD, 32, 43)),
    kind("github-token", &["ghp_"], Anywhere, body(ALNUM, 30, 36)),
    kind("github-app-token", &["gho_", "ghu_", "ghs_", "ghr_"], Anywhere, body(ALNUM, 30, 36)),
    kind("github-fine-grained-token", &["github_pat_"], Anywhere, body(WORD, 60, 82)),
    kind("github-installation-token", &["ghs_"], Anywhere, numbered(DOTTED, 100)),
    kind("gitlab-token", &["glpat-", "gldt-", "glrt-", "glcbt-"], Anywhere, body(URL64, 20, 20)),
    kind("gitlab-routable-token", &["glpat-", "glrt-"], Anywhere, body(DOTTED, 37, 37)),
    kind("aws-key-id", &["AKIA", "ASIA", "ABIA", "ACCA"], Chance, body(UPPER, 16, 16)),
    kind("aws-secret-key", &["secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey"], Encoded, Shape::Named { min: 40 }),
    kind("aws-session-token", &["session_token", "SESSION_TOKEN", "SessionToken"], Encoded, Shape::Named { min: 100 }),
    kind("aws-bedrock-key", &["ABSK", "bedrock-api-key-"], Chance, body(BASE64, 100, 100)),
    kind("google-api-key", &["AIza"], Chance, body(URL64, 35, 35)),
    kind("google-api-key", &["AQ."], Chance, body(URL64, 45, 50)),
    kind("google-access-token", &["ya29."], Anywhere, body(DOTTED, 30, 30)),
    kind("google-client-secret", &["GOCSPX-"], Anywhere, body(URL64, 24, 28)),
    kind("azure-client-secret", &["0Q~", "1Q~", "2Q~", "3Q~", "4Q~", "5Q~", "6Q~", "7Q~", "8Q~", "9Q~"], Anywhere, Shape::AzureSecret),
    kind("slack-token", &["xoxb-", "xoxp-", "xapp-", "xoxe-", "xoxc-"], Anywhere, numbered(URL64, 24)),
    kind("slack-webhook", &["hooks.slack.com/services/"], Anywhere, body(PATH, 40, 43)),
    kind("stripe-key", &["sk_live_", "sk_test_", "rk_live_", "rk_test_"], WordStart, body(ALNUM, 20, 24)),
    kind("npm-token", &["npm_"], Anywhere, body(ALNUM, 32, 36)),
    kind("pypi-token", &["pypi-AgE"], Anywhere, body(URL64, 40, 40)),
    kind("crates-io-token", &["cio", "cio_tp_"], Chance, body(ALNUM, 32, 32)),
    kind("docker-hub-token", &["dckr_pat_", "dckr_oat_"], Anywhere, body(URL64, 24, 27)),
    kind("vault-token", &["hvs.", "hvb."], WordStart, body(URL64, 60, 90)),
    kind("sendgrid-key", &["SG."], Chance, body(DOTTED, 60, 66)),
    kind("linear-key", &["lin_api_"], Anywhere, body(ALNUM, 32, 40)),
    kind("notion-token", &["ntn_"], Anywhere, numbered(ALNUM, 40)),
    kind("supabase-token", &["sbp_"], Anywhere, body(ALNUM, 32, 40)),
    kind("supabase-token", &["sb_secret_"], WordStart, body(URL64, 28, 31)),
    // `{"`, `{ `, and `{` before either kind of line break.
    kind("jwt", &["eyJ", "eyA", "ewo", "ew0"], WordStart, Shape::Jwt),
    kind("private-key", &["-----BEGIN "], Anywhere, Shape::PrivateKey),
    kind("url-password", &["://"], Anywhere, Shape::UrlPassword),
];
