//! The output of real tools and the text of config files, with fresh secrets planted in them.
//!
//! `tool-output/record.py` makes `recorded.txt` by running the tools. `written.txt` has the formats
//! that people write. Both have a `«slot»` where each secret goes.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use fumehood_redact::Redactor;

use crate::samples::{self, alnum, random};

const FILES: [&str; 2] =
    [include_str!("../tool-output/recorded.txt"), include_str!("../tool-output/written.txt")];

pub struct Sample {
    pub name: &'static str,
    pub text: String,
    /// The lines of a private key are one secret.
    pub secrets: Vec<Range<usize>>,
}

impl Sample {
    /// How many of its secrets are masked from their first byte to their last.
    pub fn masked_by(&self, redactor: &Redactor) -> usize {
        let spans: Vec<_> = redactor.find(&self.text).iter().map(|it| it.span()).collect();
        let is_masked = |secret: &&Range<usize>| {
            spans.iter().any(|it| it.start <= secret.start as u64 && secret.end as u64 <= it.end)
        };
        self.secrets.iter().filter(is_masked).count()
    }
}

/// One sample of each kind.
pub fn samples(rng: &mut Rng) -> Vec<Sample> {
    let sections = FILES.iter().flat_map(|file| file.split("=== ").skip(1));
    sections.map(|section| plant(section, rng)).collect()
}

fn plant(section: &'static str, rng: &mut Rng) -> Sample {
    let (name, template) = section.split_once('\n').expect("a name, then the text");
    let template = template.replace('␛', "\x1b").replace('␍', "\r");
    let (mut text, mut secrets) = (String::new(), Vec::<Range<usize>>::new());
    for (index, piece) in template.split(['«', '»']).enumerate() {
        if index % 2 == 0 {
            text.push_str(piece);
            continue;
        }
        let mut start = text.len();
        if let Some(last) = secrets.pop_if(|last| matches!(&text[last.end..], "\n" | "-")) {
            start = last.start;
        }
        text.push_str(&secret(piece, rng));
        secrets.push(start..text.len());
    }
    Sample { name, text, secrets }
}

fn secret(slot: &str, rng: &mut Rng) -> String {
    let (kind, len) = match slot.split_once(' ') {
        Some((kind, len)) => (kind, len.parse().expect("a length")),
        None => (slot, rng.usize(20..=40)),
    };
    match kind {
        "secret" => alnum(rng, len),
        "hex" => random(rng, samples::HEX, len),
        "base32" => random(rng, samples::BASE32, len),
        "base64" => random(rng, samples::BASE64, len),
        "url64" => random(rng, samples::URL64, len),
        "punctuated" => random(rng, &[samples::ALNUM, "!@#$%^&*()-_=+"].concat(), len),
        "chosen" => {
            let word = rng.choice(["hunter", "Summer", "tr0ub4dor", "BlueHorse", "letmein"]);
            format!("{}{}{}", word.unwrap(), rng.u32(1..3000), rng.choice(["", "!"]).unwrap())
        }
        "encoded" => STANDARD.encode(alnum(rng, len)),
        "login" => STANDARD.encode(format!("app:{}", alnum(rng, len))),
        "pull-secret" => {
            let login = secret("login", rng);
            STANDARD.encode(format!(r#"{{"auths":{{"registry.example":{{"auth":"{login}"}}}}}}"#))
        }
        _ => panic!("there is no slot called {kind}"),
    }
}
