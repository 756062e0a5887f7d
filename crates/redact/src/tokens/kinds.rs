//! The built-in token kinds.
//!
//! Few vendors promise a format. So a kind is a family of prefixes and a least length, a token is
//! masked to its end however long it has become, and no checksum may veto it.

use super::class::{ALNUM, ANY, BASE64, Class, DOTTED, PADDED, PATH, UPPER, URL64, WORD};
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
    /// The prefix is a name, and is needed only inside base64 or hex. In plain text the secret is
    /// found by its context, which allows for more spellings.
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
    /// The rest of a document that is in base64 or hex.
    EncodedText,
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
    kind("gitlab-token", &["glpat-", "gldt-", "glrt-", "glrtr-", "glcbt-"], Anywhere, body(URL64, 20, 20)),
    kind("gitlab-routable-token", &["glpat-", "glrt-", "glrtr-"], Anywhere, body(DOTTED, 37, 37)),
    kind("aws-key-id", &["AKIA", "ASIA", "ABIA", "ACCA"], Chance, body(UPPER, 16, 16)),
    kind("aws-secret-key", &["secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey"], Encoded, Shape::Named { min: 40 }),
    kind("aws-session-token", &["session_token", "SESSION_TOKEN", "SessionToken"], Encoded, Shape::Named { min: 100 }),
    kind("aws-bedrock-key", &["ABSK", "bedrock-api-key-"], Chance, body(BASE64, 100, 100)),
    kind("google-api-key", &["AIza"], Chance, body(URL64, 35, 35)),
    kind("google-api-key", &["AQ."], Chance, body(URL64, 45, 50)),
    kind("google-access-token", &["ya29."], Anywhere, body(DOTTED, 30, 30)),
    kind("google-client-secret", &["GOCSPX-"], Anywhere, body(URL64, 24, 28)),
    kind("azure-client-secret", &["0Q~", "1Q~", "2Q~", "3Q~", "4Q~", "5Q~", "6Q~", "7Q~", "8Q~", "9Q~"], Anywhere, Shape::AzureSecret),
    kind("slack-token", &["xoxb-", "xoxp-", "xapp-", "xoxe-", "xoxc-", "xoxa-", "xoxr-", "xoxs-"], Anywhere, numbered(URL64, 24)),
    kind("slack-webhook", &["hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/"], Anywhere, body(PATH, 40, 43)),
    kind("stripe-key", &["sk_live_", "sk_test_", "rk_live_", "rk_test_"], WordStart, body(ALNUM, 20, 24)),
    kind("npm-token", &["npm_"], Anywhere, body(ALNUM, 32, 36)),
    kind("pypi-token", &["pypi-AgE"], Anywhere, body(URL64, 40, 40)),
    kind("crates-io-token", &["cio", "cio_tp_"], Chance, body(ALNUM, 32, 32)),
    kind("docker-hub-token", &["dckr_pat_", "dckr_oat_"], Anywhere, body(URL64, 24, 27)),
    kind("vault-token", &["hvs.", "hvb.", "hvr."], WordStart, body(URL64, 60, 90)),
    kind("sendgrid-key", &["SG."], Chance, body(DOTTED, 60, 66)),
    kind("linear-key", &["lin_api_"], Anywhere, body(ALNUM, 32, 40)),
    kind("notion-token", &["ntn_"], Anywhere, numbered(ALNUM, 40)),
    kind("supabase-token", &["sbp_"], Anywhere, body(ALNUM, 32, 40)),
    kind("supabase-token", &["sb_secret_"], WordStart, body(URL64, 28, 31)),
    kind("anthropic-session-key", &["sk-ant-sid"], Anywhere, body(URL64, 40, 98)),
    kind("nvidia-key", &["nvapi-"], Anywhere, body(URL64, 56, 64)),
    kind("cerebras-key", &["csk-"], WordStart, body(ALNUM, 44, 48)),
    kind("together-key", &["tgp_v1_"], Anywhere, body(URL64, 40, 43)),
    kind("pinecone-key", &["pcsk_"], Anywhere, body(WORD, 56, 68)),
    kind("tavily-key", &["tvly-"], Anywhere, body(URL64, 30, 32)),
    kind("jina-key", &["jina_"], WordStart, body(URL64, 56, 60)),
    kind("langfuse-secret-key", &["sk-lf-"], Anywhere, body(URL64, 36, 36)),
    kind("wandb-key", &["wandb_v1_"], Anywhere, body(WORD, 60, 77)),
    kind("e2b-key", &["e2b_"], WordStart, body(ALNUM, 40, 40)),
    kind("apify-token", &["apify_api_"], Anywhere, body(ALNUM, 32, 36)),
    kind("gitlab-trigger-token", &["glptt-"], Anywhere, body(URL64, 20, 20)),
    kind("gitlab-oauth-secret", &["gloas-"], Anywhere, body(URL64, 32, 64)),
    kind("gitlab-agent-token", &["glagent-"], Anywhere, body(URL64, 40, 50)),
    kind("gitlab-feature-token", &["glft-", "glimt-", "glsoat-", "glffct-", "glwt-"], Anywhere, body(URL64, 20, 20)),
    kind("gitlab-registration-token", &["GR1348941"], Anywhere, body(URL64, 20, 20)),
    kind("atlassian-token", &["ATATT3", "ATCTT3"], Anywhere, body(PADDED, 100, 100)),
    kind("bitbucket-app-password", &["ATBB"], Chance, body(ALNUM, 32, 32)),
    kind("bitbucket-access-token", &["BBDC-"], Anywhere, body(BASE64, 40, 44)),
    kind("rubygems-key", &["rubygems_"], Anywhere, body(ALNUM, 48, 48)),
    kind("clojars-token", &["CLOJARS_"], Anywhere, body(ALNUM, 60, 60)),
    kind("nuget-key", &["oy2"], Chance, body(ALNUM, 43, 43)),
    kind("jfrog-api-key", &["AKCp"], Chance, body(ALNUM, 64, 69)),
    kind("jfrog-reference-token", &["cmVmdGtuOjAx"], Anywhere, body(ALNUM, 48, 52)),
    kind("circleci-token", &["CCIPAT_", "CCIPRJ_"], Anywhere, body(WORD, 56, 62)),
    kind("buildkite-token", &["bkua_", "bkaa_", "bkaj_", "bkar_", "bkct_", "bkpt_", "bkpat_", "bkps_"], Anywhere, body(DOTTED, 40, 40)),
    kind("sonar-token", &["sqp_", "squ_", "sqa_"], WordStart, body(ALNUM, 40, 40)),
    kind("sourcegraph-token", &["sgp_"], WordStart, body(WORD, 40, 40)),
    kind("postman-key", &["PMAK-"], Anywhere, body(URL64, 56, 59)),
    kind("pulumi-token", &["pul-"], WordStart, body(ALNUM, 40, 40)),
    kind("terraform-token", &["atlasv1."], Anywhere, body(URL64, 60, 60)),
    kind("prefect-key", &["pnu_", "pnb_"], WordStart, body(ALNUM, 36, 36)),
    kind("google-refresh-token", &["1//0"], WordStart, body(URL64, 40, 40)),
    kind("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], Anywhere, body(ALNUM, 56, 64)),
    kind("cloudflare-token", &["cfk_", "cfut_", "cfat_"], WordStart, body(ALNUM, 40, 40)),
    kind("heroku-token", &["HRKU-"], Anywhere, body(URL64, 36, 36)),
    kind("fly-token", &["fm2_", "fm1r_", "fm1a_"], WordStart, body(BASE64, 100, 100)),
    kind("netlify-token", &["nfp_", "nfc_", "nfo_", "nfu_", "nfb_"], WordStart, body(ALNUM, 36, 36)),
    kind("vercel-token", &["vcp_", "vci_", "vca_", "vcr_", "vck_"], WordStart, body(ALNUM, 50, 56)),
    kind("render-key", &["rnd_"], Chance, body(ALNUM, 28, 28)),
    kind("alibaba-key-id", &["LTAI"], Chance, body(ALNUM, 16, 20)),
    kind("tailscale-key", &["tskey-"], Anywhere, body(URL64, 30, 30)),
    kind("openshift-token", &["sha256~"], Anywhere, body(URL64, 43, 43)),
    kind("databricks-token", &["dapi"], Chance, body(ALNUM, 32, 32)),
    kind("planetscale-token", &["pscale_tkn_", "pscale_pw_", "pscale_oauth_"], Anywhere, body(URL64, 32, 32)),
    kind("neon-key", &["napi_"], WordStart, body(ALNUM, 60, 64)),
    kind("aiven-password", &["AVNS_"], Anywhere, body(URL64, 19, 19)),
    kind("1password-token", &["ops_eyJ"], Anywhere, body(PADDED, 100, 100)),
    kind("doppler-token", &["dp.st.", "dp.pt.", "dp.ct.", "dp.sa.", "dp.said.", "dp.scim.", "dp.audit."], WordStart, body(DOTTED, 40, 40)),
    kind("age-secret-key", &["AGE-SECRET-KEY-"], Anywhere, body(URL64, 50, 59)),
    kind("grafana-cloud-token", &["glc_eyJ"], Anywhere, body(BASE64, 40, 40)),
    kind("grafana-service-token", &["glsa_"], Anywhere, body(WORD, 40, 41)),
    kind("grafana-api-key", &["eyJrIjoi"], WordStart, body(BASE64, 60, 60)),
    kind("sentry-org-token", &["sntrys_"], Anywhere, body(PADDED, 60, 60)),
    kind("sentry-user-token", &["sntryu_", "sntrya_", "sntryi_"], Anywhere, body(ALNUM, 56, 64)),
    kind("new-relic-key", &["NRAK-", "NRII-", "NRIQ-"], Anywhere, body(URL64, 25, 27)),
    kind("dynatrace-token", &["dt0c01.", "dt0s01.", "dt0s02.", "dt0s16."], Anywhere, body(DOTTED, 70, 73)),
    kind("posthog-key", &["phx_"], WordStart, body(ALNUM, 40, 43)),
    kind("stripe-webhook-secret", &["whsec_"], Anywhere, body(BASE64, 24, 32)),
    kind("slack-cookie", &["xoxd-"], Anywhere, body(BASE64, 40, 40)),
    kind("discord-webhook", &["discord.com/api/webhooks/", "discordapp.com/api/webhooks/"], Anywhere, body(ANY, 70, 70)),
    kind("shopify-token", &["shpat_", "shpca_", "shppa_", "shpss_"], Anywhere, body(ALNUM, 32, 32)),
    kind("square-token", &["sq0atp-", "sq0csp-"], Anywhere, body(URL64, 22, 22)),
    kind("brevo-key", &["xkeysib-", "xsmtpsib-"], Anywhere, body(URL64, 64, 81)),
    kind("figma-token", &["figd_"], Anywhere, body(URL64, 36, 40)),
    kind("hubspot-token", &["pat-na1-", "pat-na2-", "pat-eu1-"], Anywhere, body(URL64, 36, 36)),
    kind("contentful-token", &["CFPAT-"], Anywhere, body(URL64, 40, 43)),
    kind("mapbox-secret-token", &["sk.eyJ"], WordStart, body(DOTTED, 60, 60)),
    // A registry login is base64 of `user:password`, and a Kubernetes pull secret encodes that again.
    kind("docker-config", &["\"auths\""], Encoded, Shape::EncodedText),
    // `{"`, `{ `, and `{` before either kind of line break.
    kind("jwt", &["eyJ", "eyA", "ewo", "ew0"], WordStart, Shape::Jwt),
    kind("private-key", &["-----BEGIN ", "---- BEGIN "], Anywhere, Shape::PrivateKey),
    kind("url-password", &["://"], Anywhere, Shape::UrlPassword),
];
