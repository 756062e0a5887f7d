//! An AWS key, from the usual three variables or from a `credential_process`.

use fumehood_egress::proxy::Credential;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::{Obtained, Values, part, required};
use crate::Error;
use crate::policy::{AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ProcessOutput {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

pub(super) fn from_variables(given: &Values) -> Result<Credential, Error> {
    Ok(Credential::aws(
        required(AWS_ACCESS_KEY_ID, given)?.expose_secret(),
        required(AWS_SECRET_ACCESS_KEY, given)?,
        given.get(AWS_SESSION_TOKEN).cloned(),
    ))
}

pub(super) fn parse(output: &SecretString) -> Result<Obtained, String> {
    // serde's message could quote a value.
    let output: ProcessOutput = serde_json::from_str(output.expose_secret()).map_err(|_| {
        "it must print JSON with AccessKeyId and SecretAccessKey, as \
         `aws configure export-credentials` does"
    })?;
    let secret = SecretString::from(output.secret_access_key);
    let token = output.session_token.filter(|token| !token.is_empty()).map(SecretString::from);
    let mut parts = vec![part(AWS_SECRET_ACCESS_KEY, &secret)?];
    if let Some(token) = &token {
        parts.push(part(AWS_SESSION_TOKEN, token)?);
    }
    let mut credential = Credential::aws(output.access_key_id, secret, token);
    // A time in another form or zone is left out. The key is then replaced when AWS rejects it.
    if let Some(Ok(time)) = output.expiration.as_deref().map(humantime::parse_rfc3339) {
        credential = credential.expires(time);
    }
    Ok(Obtained { credential, parts })
}
