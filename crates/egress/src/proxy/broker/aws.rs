//! AWS Signature Version 4. A client signs with placeholders, and the proxy signs again with the key.

use std::time::SystemTime;

use aws_sigv4::http_request::{
    PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
};
use aws_sigv4::sign::v4::SigningParams;
use http::header::{AUTHORIZATION, HOST};
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use secrecy::ExposeSecret;

use super::{Credential, placeholder};
use crate::proxy::gate::{Gate, Refusal};
use crate::{Reason, Target};

pub(super) struct AwsSigner {
    services: Vec<String>,
    placeholder_id: String,
}

/// What a client's `Authorization` header asks for. Its signature is ignored: it was made with
/// placeholders, which are no secret.
struct Scope {
    region: String,
    service: String,
    signed_headers: Vec<String>,
}

/// They issue real keys, which the proxy would not know to mask.
const KEY_ISSUERS: [&str; 2] = ["sts", "iam"];
const AWS_DOMAINS: [&str; 3] = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"];
const PAYLOAD_HASH: &str = "x-amz-content-sha256";
/// The signer writes these anew.
const REPLACED_HEADERS: [&str; 3] = ["authorization", "x-amz-date", "x-amz-security-token"];

const UNREADABLE: Refusal =
    Refusal::Malformed("its AWS signature is not a well-formed AWS4-HMAC-SHA256 one");

impl AwsSigner {
    pub(super) fn new(stated: Vec<String>) -> Result<Self, String> {
        let services: Vec<_> = stated.iter().map(|name| name.trim().to_ascii_lowercase()).collect();
        for service in &services {
            if !is_name(service) {
                return Err(format!(
                    "{service:?} is not an AWS signing name, such as s3 or bedrock"
                ));
            }
            if KEY_ISSUERS.contains(&service.as_str()) {
                return Err(format!("{service} issues real keys, so the proxy never signs for it"));
            }
        }
        Ok(Self { services, placeholder_id: placeholder::aws_access_key_id()? })
    }

    pub(super) fn placeholder_id(&self) -> &str {
        &self.placeholder_id
    }

    pub(super) fn is_asked_for(&self, headers: &HeaderMap) -> bool {
        let authorization = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        authorization.is_some_and(|text| text.contains(&self.placeholder_id))
    }

    /// Refuses a request that may not be signed.
    pub(super) fn check(
        &self,
        gate: &Gate,
        headers: &HeaderMap,
        target: &Target,
    ) -> Result<(), Refusal> {
        let Scope { service, .. } = Scope::read(headers).ok_or(UNREADABLE)?;
        let deny = |reason| Err(gate.deny(target, reason, &format!("signing for {service}")));
        if KEY_ISSUERS.contains(&service.as_str()) || is_key_issuer(target) {
            return deny(Reason::AwsKeyIssuer);
        }
        if !self.services.contains(&service) {
            return deny(Reason::AwsServiceNotListed);
        }
        if headers.get(PAYLOAD_HASH).is_some_and(|it| it.as_bytes().starts_with(b"STREAMING-AWS4"))
        {
            return Err(Refusal::Malformed(
                "it signs each chunk of its body, which the proxy cannot sign again; \
                 turn off chunked signing in the client",
            ));
        }
        Ok(())
    }

    /// Signs the headers that the client signed, in a request that has passed [`Self::check`].
    pub(super) fn sign(
        &self,
        head: &mut Parts,
        body: &[u8],
        credential: &Credential,
    ) -> Result<(), Refusal> {
        let scope = Scope::read(&head.headers).filter(|it| self.services.contains(&it.service));
        let scope = scope.ok_or(UNREADABLE)?;
        for name in REPLACED_HEADERS {
            head.headers.remove(name);
        }
        let added = signature_headers(head, body, &scope, credential);
        head.headers.extend(added.ok_or(Refusal::Malformed("it cannot be signed for AWS"))?);
        Ok(())
    }
}

/// Whether the signer must hash the body itself. S3's clients state the hash, and S3 checks it.
pub(super) fn signs_body(headers: &HeaderMap) -> bool {
    !headers.contains_key(PAYLOAD_HASH)
}

fn signature_headers(
    head: &Parts,
    body: &[u8],
    scope: &Scope,
    credential: &Credential,
) -> Option<HeaderMap> {
    let mut signed = Vec::new();
    for (name, value) in &head.headers {
        if name == HOST || scope.signed_headers.iter().any(|signed| signed == name.as_str()) {
            signed.push((name.as_str(), str::from_utf8(value.as_bytes()).ok()?));
        }
    }
    let body = match head.headers.get(PAYLOAD_HASH) {
        Some(hash) => SignableBody::Precomputed(hash.to_str().ok()?.into()),
        None => SignableBody::Bytes(body),
    };
    let url = format!("https://{}{}", head.headers.get(HOST)?.to_str().ok()?, head.uri);
    let request = SignableRequest::new(head.method.as_str(), url, signed.into_iter(), body).ok()?;

    let mut settings = SigningSettings::default();
    if matches!(&*scope.service, "s3" | "s3express" | "s3-outposts" | "s3-object-lambda") {
        // An object's key is signed as it is sent.
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    let identity = aws_credential_types::Credentials::new(
        credential.aws_access_key_id.as_deref()?,
        credential.secret.expose_secret(),
        credential.aws_session_token.as_ref().map(|token| token.expose_secret().into()),
        None,
        "fumehood",
    )
    .into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(&scope.region)
        .name(&scope.service)
        .time(SystemTime::now())
        .settings(settings)
        .build()
        .ok()?;
    let output = aws_sigv4::http_request::sign(request, &params.into()).ok()?;

    let mut headers = HeaderMap::new();
    for header in output.into_parts().0.into_parts().0 {
        let mut value = HeaderValue::try_from(header.value()).ok()?;
        value.set_sensitive(true);
        headers.insert(header.name(), value);
    }
    Some(headers)
}

impl Scope {
    /// Reads `AWS4-HMAC-SHA256 Credential=ID/DATE/REGION/SERVICE/aws4_request, SignedHeaders=a;b, ...`.
    fn read(headers: &HeaderMap) -> Option<Self> {
        let fields =
            headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("AWS4-HMAC-SHA256 ")?;
        let field = |name| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
        let credential: Vec<_> = field("Credential=")?.split('/').collect();
        let [_id, _date, region, service, "aws4_request"] = credential[..] else { return None };
        let signed_headers = field("SignedHeaders=")?.split(';').map(str::to_lowercase).collect();
        (is_name(region) && is_name(service)).then(|| Self {
            region: region.into(),
            service: service.into(),
            signed_headers,
        })
    }
}

fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=64).contains(&text.len()) && text.bytes().all(is_allowed)
}

/// AWS rejects a signature for another service by itself. This check does not rely on that.
fn is_key_issuer(target: &Target) -> bool {
    let name = target.host().name().unwrap_or_default();
    let Some(labels) = AWS_DOMAINS.iter().find_map(|domain| name.strip_suffix(domain)) else {
        return false;
    };
    // What comes before `s3` is a bucket's name, and may be anything.
    let mut labels = labels.rsplit('.').take_while(|label| !label.starts_with("s3"));
    labels.any(|label| KEY_ISSUERS.contains(&label.trim_end_matches("-fips")))
}
