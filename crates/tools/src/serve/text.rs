//! `text.*`: the guards that need no sandbox.

use fumehood_redact::Redactor;
use fumehood_sanitize::Sanitizer;
use fumehood_sanitize::publish::publishable;
use fumehood_untrusted_frame::{Attribution, Framer, Untrusted};
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::{Code, Failure};
use super::{Result, parse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Redact {
    text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Frame {
    text: String,
    source: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sanitize {
    text: String,
    #[serde(default)]
    mode: Mode,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Markdown,
    Plain,
    Terminal,
    Title,
}

/// Each of them redacts too, since a caller that forgot would leak.
pub(super) fn call(method: &str, params: Value, redactor: &Redactor, framer: &Framer) -> Result {
    let text = match method {
        "text.redact" => redactor.redact(&parse::<Redact>(params)?.text).into_owned(),
        "text.frame" => {
            let Frame { text, source } = parse(params)?;
            let source = Attribution::new(redactor.redact(&source));
            framer.frame(&source, &Untrusted::new(redactor.redact(&text))).into_string()
        }
        "text.sanitize" => {
            let Sanitize { text, mode } = parse(params)?;
            let redacted = || redactor.redact(&text);
            let clean = match mode {
                Mode::Markdown => {
                    let safe = publishable(redactor, &Sanitizer::new(), &text);
                    let safe = safe.map_err(|why| Failure::new(Code::Limit, why))?;
                    return Ok(json!({ "text": safe.as_str() }));
                }
                Mode::Plain => fumehood_sanitize::plain(&redacted()).into_string(),
                Mode::Terminal => fumehood_sanitize::terminal(&redacted()).into_string(),
                Mode::Title => fumehood_sanitize::title(&redacted()).into_string(),
            };
            // Removing a hidden character can join the halves of a secret.
            redactor.redact(&clean).into_owned()
        }
        _ => return Err(Failure::no_method(method)),
    };
    Ok(json!({ "text": text }))
}
