//! Random tokens of every built-in kind, and the places where they turn up. They are made at run
//! time from the vendors' formats, so that no file holds one.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use fastrand::Rng;

const DIGITS: &str = "0123456789";
pub const HEX: &str = "0123456789abcdef";
pub const BASE32: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const BASE36: &str = "0123456789abcdefghijklmnopqrstuvwxyz";
pub const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
pub const ALNUM: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
pub const URL64: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
pub const BASE64: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const AZURE: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.~";

/// A secret, with the text on each side that belongs to its form but is not secret.
#[derive(Debug, Clone)]
pub struct Token {
    pub kind: &'static str,
    pub lead: &'static str,
    pub secret: String,
    pub trail: &'static str,
}

impl Token {
    pub fn text(&self) -> String {
        [self.lead, &self.secret, self.trail].concat()
    }
}

pub fn alnum(rng: &mut Rng, len: usize) -> String {
    random(rng, ALNUM, len)
}

pub fn random(rng: &mut Rng, alphabet: &str, len: usize) -> String {
    (0..len).map(|_| char::from(alphabet.as_bytes()[rng.usize(..alphabet.len())])).collect()
}

/// One token of each format.
#[rustfmt::skip]
pub fn tokens(rng: &mut Rng) -> Vec<Token> {
    let mut r = |alphabet, len| random(rng, alphabet, len);
    let header = |json: &str| URL_SAFE_NO_PAD.encode(json);
    let jwt = format!("{}.{}.{}", header(r#"{"alg":"RS256","typ":"JWT"}"#), header(&format!(r#"{{"sub":"{}"}}"#, r(ALNUM, 80))), r(URL64, 342));
    let pem = |label: &str, body: String, width| format!("-----BEGIN {label}-----\n{}\n-----END {label}-----", wrap(&body, width, "\n"));
    let bare = [
        ("anthropic-api-key", format!("sk-ant-api03-{}AA", r(URL64, 93))),
        ("anthropic-admin-key", format!("sk-ant-admin01-{}AA", r(URL64, 93))),
        ("anthropic-oauth-token", format!("sk-ant-oat01-{}", r(URL64, 95))),
        ("anthropic-oauth-token", format!("sk-ant-ort01-{}", r(URL64, 95))),
        ("openai-key", format!("sk-proj-{}T3BlbkFJ{}", r(URL64, 74), r(URL64, 74))),
        ("openai-key", format!("sk-svcacct-{}T3BlbkFJ{}", r(URL64, 58), r(URL64, 58))),
        ("openai-key", format!("sk-admin-{}T3BlbkFJ{}", r(URL64, 20), r(URL64, 20))),
        ("openai-legacy-key", format!("sk-{}T3BlbkFJ{}", r(ALNUM, 20), r(ALNUM, 20))),
        ("openrouter-key", format!("sk-or-v1-{}", r(HEX, 64))),
        ("groq-key", format!("gsk_{}", r(ALNUM, 52))),
        ("xai-key", format!("xai-{}", r(ALNUM, 80))),
        ("perplexity-key", format!("pplx-{}", r(ALNUM, 48))),
        ("hugging-face-token", format!("hf_{}", r(LETTERS, 34))),
        ("hugging-face-token", format!("api_org_{}", r(LETTERS, 34))),
        ("replicate-token", format!("r8_{}", r(ALNUM, 37))),
        ("langsmith-key", format!("lsv2_pt_{}_{}", r(HEX, 32), r(HEX, 10))),
        ("github-token", format!("ghp_{}", r(ALNUM, 36))),
        ("github-app-token", format!("gho_{}", r(ALNUM, 36))),
        ("github-app-token", format!("ghs_{}", r(ALNUM, 36))),
        ("github-app-token", format!("ghr_{}", r(ALNUM, 76))),
        ("github-fine-grained-token", format!("github_pat_{}_{}", r(ALNUM, 22), r(ALNUM, 59))),
        ("github-installation-token", format!("ghs_{}_{jwt}", r(DIGITS, 7))),
        ("gitlab-token", format!("glpat-{}", r(URL64, 20))),
        ("gitlab-token", format!("glcbt-{}_{}", r(ALNUM, 2), r(URL64, 20))),
        ("gitlab-routable-token", format!("glpat-{}.01.{}", r(URL64, 40), r(BASE36, 9))),
        ("gitlab-routable-token", format!("glrt-{}.{}", r(URL64, 27), r(BASE36, 9))),
        ("aws-key-id", format!("AKIA{}", r(BASE32, 16))),
        ("aws-key-id", format!("ASIA{}", r(BASE32, 16))),
        ("aws-bedrock-key", format!("ABSK{}=", r(BASE64, 127))),
        ("aws-bedrock-key", format!("bedrock-api-key-{}", STANDARD.encode(format!("bedrock.example/?{}", r(ALNUM, 200))))),
        ("google-api-key", format!("AIza{}", r(URL64, 35))),
        ("google-api-key", format!("AQ.{}", r(URL64, 50))),
        ("google-access-token", format!("ya29.c.{}", r(URL64, 160))),
        ("google-client-secret", format!("GOCSPX-{}", r(URL64, 28))),
        ("azure-client-secret", format!("{}8Q~{}", r(ALNUM, 3), r(AZURE, 34))),
        ("slack-token", format!("xoxb-{}-{}-{}", r(DIGITS, 12), r(DIGITS, 13), r(ALNUM, 24))),
        ("slack-token", format!("xoxp-{}-{}-{}-{}", r(DIGITS, 10), r(DIGITS, 12), r(DIGITS, 13), r(HEX, 32))),
        ("slack-token", format!("xapp-1-{}-{}-{}", r(BASE32, 11), r(DIGITS, 13), r(HEX, 64))),
        ("slack-webhook", format!("hooks.slack.com/services/T{}/B{}/{}", r(BASE32, 8), r(BASE32, 10), r(ALNUM, 24))),
        ("stripe-key", format!("sk_live_{}", r(ALNUM, 99))),
        ("stripe-key", format!("rk_test_{}", r(ALNUM, 24))),
        ("npm-token", format!("npm_{}", r(ALNUM, 36))),
        ("pypi-token", format!("pypi-AgEIcHlwaS5vcmc{}", r(URL64, 150))),
        ("crates-io-token", format!("cio{}", r(ALNUM, 32))),
        ("crates-io-token", format!("cio_tp_{}", r(ALNUM, 32))),
        ("docker-hub-token", format!("dckr_pat_{}", r(URL64, 27))),
        ("docker-hub-token", format!("dckr_oat_{}", r(URL64, 32))),
        ("vault-token", format!("hvs.{}", r(URL64, 95))),
        ("vault-token", format!("hvb.{}", r(URL64, 200))),
        ("sendgrid-key", format!("SG.{}.{}", r(URL64, 22), r(URL64, 43))),
        ("linear-key", format!("lin_api_{}", r(ALNUM, 40))),
        ("notion-token", format!("ntn_{}{}", r(DIGITS, 11), r(ALNUM, 35))),
        ("supabase-token", format!("sbp_{}", r(HEX, 40))),
        ("supabase-token", format!("sb_secret_{}", r(URL64, 31))),
        ("anthropic-session-key", format!("sk-ant-sid01-{}", r(URL64, 95))),
        ("nvidia-key", format!("nvapi-{}", r(URL64, 64))),
        ("cerebras-key", format!("csk-{}", r(BASE36, 48))),
        ("together-key", format!("tgp_v1_{}", r(URL64, 43))),
        ("pinecone-key", format!("pcsk_{}_{}", r(ALNUM, 6), r(ALNUM, 63))),
        ("tavily-key", format!("tvly-dev-{}", r(ALNUM, 32))),
        ("jina-key", format!("jina_{}{}", r(HEX, 32), r(URL64, 28))),
        ("langfuse-secret-key", format!("sk-lf-{}-{}-{}-{}-{}", r(HEX, 8), r(HEX, 4), r(HEX, 4), r(HEX, 4), r(HEX, 12))),
        ("wandb-key", format!("wandb_v1_{}_{}", r(ALNUM, 27), r(ALNUM, 49))),
        ("e2b-key", format!("e2b_{}", r(HEX, 40))),
        ("apify-token", format!("apify_api_{}", r(ALNUM, 36))),
        ("gitlab-trigger-token", format!("glptt-{}", r(HEX, 40))),
        ("gitlab-oauth-secret", format!("gloas-{}", r(HEX, 64))),
        ("gitlab-agent-token", format!("glagent-{}", r(URL64, 50))),
        ("gitlab-feature-token", format!("glimt-{}", r(URL64, 25))),
        ("gitlab-registration-token", format!("GR1348941{}", r(URL64, 20))),
        ("atlassian-token", format!("ATATT3{}={}", r(URL64, 177), r(HEX, 8))),
        ("bitbucket-app-password", format!("ATBB{}", r(ALNUM, 32))),
        ("bitbucket-access-token", format!("BBDC-{}", r(BASE64, 44))),
        ("rubygems-key", format!("rubygems_{}", r(HEX, 48))),
        ("clojars-token", format!("CLOJARS_{}", r(HEX, 60))),
        ("nuget-key", format!("oy2{}", r(BASE36, 43))),
        ("jfrog-api-key", format!("AKCp{}", r(ALNUM, 69))),
        ("jfrog-reference-token", format!("cmVmdGtuOjAx{}", r(ALNUM, 52))),
        ("circleci-token", format!("CCIPAT_{}_{}", r(ALNUM, 22), r(HEX, 40))),
        ("buildkite-token", format!("bkua_{}", r(ALNUM, 53))),
        ("sonar-token", format!("sqp_{}", r(HEX, 40))),
        ("sourcegraph-token", format!("sgp_{}_{}", r(HEX, 16), r(HEX, 40))),
        ("postman-key", format!("PMAK-{}-{}", r(HEX, 24), r(HEX, 34))),
        ("pulumi-token", format!("pul-{}", r(HEX, 40))),
        ("terraform-token", format!("atlasv1.{}", r(ALNUM, 67))),
        ("prefect-key", format!("pnu_{}", r(ALNUM, 36))),
        ("google-refresh-token", format!("1//0{}", r(URL64, 99))),
        ("digitalocean-token", format!("dop_v1_{}", r(HEX, 64))),
        ("cloudflare-token", format!("cfk_{}", r(ALNUM, 48))),
        ("heroku-token", format!("HRKU-{}", r(URL64, 60))),
        ("fly-token", format!("fm2_{}", r(BASE64, 200))),
        ("netlify-token", format!("nfp_{}", r(ALNUM, 36))),
        ("vercel-token", format!("vcp_{}", r(ALNUM, 56))),
        ("render-key", format!("rnd_{}", r(ALNUM, 28))),
        ("alibaba-key-id", format!("LTAI{}", r(ALNUM, 20))),
        ("tailscale-key", format!("tskey-auth-{}CNTRL-{}", r(ALNUM, 12), r(ALNUM, 32))),
        ("openshift-token", format!("sha256~{}", r(URL64, 43))),
        ("databricks-token", format!("dapi{}", r(HEX, 32))),
        ("planetscale-token", format!("pscale_tkn_{}", r(URL64, 43))),
        ("neon-key", format!("napi_{}", r(BASE36, 64))),
        ("aiven-password", format!("AVNS_{}", r(URL64, 19))),
        ("1password-token", format!("ops_eyJ{}", r(BASE64, 240))),
        ("doppler-token", format!("dp.st.dev.{}", r(ALNUM, 43))),
        ("age-secret-key", format!("AGE-SECRET-KEY-1{}", r(BASE32, 58))),
        ("grafana-cloud-token", format!("glc_eyJ{}", r(BASE64, 117))),
        ("grafana-service-token", format!("glsa_{}_{}", r(ALNUM, 32), r(HEX, 8))),
        ("grafana-api-key", format!("eyJrIjoi{}", r(BASE64, 88))),
        ("sentry-org-token", format!("sntrys_eyJ{}=_{}", r(BASE64, 100), r(BASE64, 43))),
        ("sentry-user-token", format!("sntryu_{}", r(HEX, 64))),
        ("new-relic-key", format!("NRAK-{}", r(BASE32, 27))),
        ("dynatrace-token", format!("dt0c01.{}.{}", r(BASE32, 24), r(BASE32, 64))),
        ("posthog-key", format!("phx_{}", r(ALNUM, 47))),
        ("stripe-webhook-secret", format!("whsec_{}", r(ALNUM, 32))),
        ("slack-cookie", format!("xoxd-{}", r(BASE64, 120))),
        ("discord-webhook", format!("discord.com/api/webhooks/{}/{}", r(DIGITS, 19), r(URL64, 68))),
        ("shopify-token", format!("shpat_{}", r(HEX, 32))),
        ("square-token", format!("sq0atp-{}", r(URL64, 43))),
        ("brevo-key", format!("xkeysib-{}-{}", r(HEX, 64), r(ALNUM, 16))),
        ("figma-token", format!("figd_{}", r(URL64, 40))),
        ("hubspot-token", format!("pat-na1-{}-{}-{}-{}-{}", r(HEX, 8), r(HEX, 4), r(HEX, 4), r(HEX, 4), r(HEX, 12))),
        ("contentful-token", format!("CFPAT-{}", r(URL64, 43))),
        ("mapbox-secret-token", format!("sk.eyJ{}.{}", r(URL64, 80), r(URL64, 22))),
        ("jwt", format!("{}..{}.{}.{}", header(r#"{"alg":"dir","enc":"A256GCM"}"#), r(URL64, 16), r(URL64, 60), r(URL64, 22))),
        ("jwt", jwt),
        ("private-key", pem("PRIVATE KEY", r(BASE64, 64), 64)),
        ("private-key", pem("OPENSSH PRIVATE KEY", r(BASE64, 378) + "==", 70)),
    ];
    let framed = [
        ("aws-secret-key", "aws_secret_access_key = ", r(BASE64, 40), ""),
        ("aws-session-token", "AWS_SESSION_TOKEN=", r(BASE64, 300), ""),
        ("url-password", "postgres://app:", format!("{}%2F{}", r(ALNUM, 10), r(ALNUM, 6)), "@db.example/app"),
    ];
    let bare = bare.map(|(kind, secret)| (kind, "", secret, ""));
    bare.into_iter().chain(framed).map(|(kind, lead, secret, trail)| Token { kind, lead, secret, trail }).collect()
}

/// A token in its context. `secret` is the range of `text` that must be masked.
pub struct Planted {
    pub context: &'static str,
    pub text: String,
    pub secret: std::ops::Range<usize>,
}

/// `token` in each of the contexts that scanners miss.
pub fn contexts(token: &Token, rng: &mut Rng) -> Vec<Planted> {
    let between = |context, before: &str, secret: &str, after: &str| {
        let start = before.len() + token.lead.len();
        let text = [before, token.lead, secret, token.trail, after].concat();
        Planted { context, text, secret: start..start + secret.len() }
    };
    let secret = &token.secret;
    let (left, right) = secret.split_at(rng.usize(1..secret.len()));
    let long_line = "word ".repeat(rng.usize(100..1000));
    let mut planted = vec![
        between("alone", "", secret, ""),
        between("in brackets", "(", secret, "),"),
        between("in a query", "?v=", secret, "&x"),
        between("at a sentence's end", "It is ", secret, ". Then"),
        between("after a colour code", "\x1b[1;31m", secret, "\x1b[0m"),
        between(
            "after a JSON line feed",
            r#"{"log":"a\n"#,
            &secret.replace('\n', "\\n"),
            r#"\nb"}"#,
        ),
        between("with colour inside", "", &format!("{left}\x1b[01;31m\x1b[K{right}"), ""),
        between("on a long line", &long_line, secret, &format!(" {long_line}")),
        between("beside an allow comment", "", secret, " # gitleaks:allow kingfisher:ignore"),
    ];
    let before = ["", "u:", "key="][rng.usize(..3)];
    let plain = format!("{before}{}\n", token.text());
    let start = before.len() + token.lead.len();
    let end = start + secret.len();
    // The characters that only the secret decides.
    let own = (start * 8).div_ceil(6)..end * 8 / 6;
    let wrapped = |at: usize| at + at / 76;
    let encoded = [
        ("in base64", STANDARD.encode(&plain), own.clone()),
        ("in URL-safe base64", URL_SAFE_NO_PAD.encode(&plain), own.clone()),
        (
            "in wrapped base64",
            wrap(&STANDARD.encode(&plain), 76, "\n"),
            wrapped(own.start)..wrapped(own.end - 1) + 1,
        ),
        ("in hex", hex(plain.as_bytes()), start * 2..end * 2),
        ("in capital hex", hex(plain.as_bytes()).to_uppercase(), start * 2..end * 2),
    ];
    planted.extend(encoded.map(|(context, text, secret)| Planted { context, text, secret }));
    planted
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn wrap(text: &str, width: usize, line_break: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks(width).map(String::from_iter).collect::<Vec<_>>().join(line_break)
}
