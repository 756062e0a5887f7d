//! `fumehood redact`.

pub mod rejoined;
mod secrets_file;

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use fumehood::redact::{Finding, Redactor, Secret, Stream};
use serde_json::json;

use crate::filter;

const REPORT_VERSION: u32 = 1;

/// Mask secrets in a file or a stream.
///
/// Known values are masked in any common encoding, tokens by their form, and other credentials by
/// the name, header or flag before them. Each becomes `[REDACTED:name]`.
#[derive(clap::Args)]
pub struct Args {
    /// Mask the value of this environment variable (repeatable).
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Mask the secrets in this dotenv file, but not its settings (repeatable).
    #[arg(long, value_name = "FILE")]
    secrets_file: Vec<PathBuf>,
    /// Mask only the values given, not tokens or named credentials.
    #[arg(long)]
    no_patterns: bool,
    /// Write a JSON line for each finding to this file. It never holds a secret.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The file to read [default: standard input].
    file: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut stream = args.redactor()?.stream();
    let input: Box<dyn Read> = match filter::named(args.file.as_deref()) {
        Some(path) if path.is_dir() => bail!("{}: it is a directory", cannot("read", path)),
        Some(path) => Box::new(File::open(path).with_context(|| cannot("read", path))?),
        None => Box::new(io::stdin()),
    };
    let report = args.create_report()?;
    if report.is_some() {
        stream = stream.record_findings();
    }
    copy_masked(stream, decoded(input), report)?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn redactor(&self) -> anyhow::Result<Redactor> {
        let mut secrets =
            self.env.iter().map(|name| from_environment(name)).collect::<Result<Vec<_>, _>>()?;
        for path in &self.secrets_file {
            let text = File::open(path).and_then(|file| io::read_to_string(decoded(file)));
            let text = text.with_context(|| cannot("read", path))?;
            secrets.extend(secrets_file::parse(&text).with_context(|| cannot("use", path))?);
        }
        ensure!(
            !self.no_patterns || !secrets.is_empty(),
            "--no-patterns leaves nothing to mask; give values with --env or --secrets-file"
        );
        Ok(if self.no_patterns { Redactor::empty() } else { Redactor::new() }.with_secrets(secrets))
    }

    fn create_report(&self) -> anyhow::Result<Option<BufWriter<File>>> {
        let Some(path) = &self.report else { return Ok(None) };
        let mut inputs =
            self.secrets_file.iter().map(|file| Some(&**file)).chain([self.file.as_deref()]);
        if inputs.any(|input| filter::is_input(path, input)) {
            bail!("--report would overwrite {}, which is an input", filter::shown(path));
        }
        Ok(Some(BufWriter::new(File::create(path).with_context(|| cannot("write", path))?)))
    }
}

/// UTF-16 with a byte order mark becomes UTF-8. Any other input is passed on byte for byte.
fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input)
}

fn from_environment(name: &str) -> anyhow::Result<Secret> {
    // Neither message repeats the argument, in case the shell has put the value there.
    ensure!(!name.contains('='), "--env takes the name of a variable, not NAME=VALUE");
    let Some(value) = std::env::var_os(name) else {
        let is_name = name.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'_'))
            && !Redactor::new().is_match(name);
        bail!("--env names {}, which is not set", if is_name { name } else { "a variable" });
    };
    Ok(Secret::from_bytes(name, value.into_encoded_bytes())?)
}

/// Output is flushed after each read, so that a prompt with no line feed gets through.
fn copy_masked(
    mut stream: Stream,
    mut input: impl Read,
    mut report: Option<impl Write>,
) -> anyhow::Result<()> {
    let (mut piece, mut masked, mut stdout) = (vec![0; 64 * 1024], Vec::new(), io::stdout().lock());
    loop {
        let count = match input.read(&mut piece) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            count => count.context("cannot read the input")?,
        };
        masked.clear();
        match count {
            0 => stream.finish(&mut masked),
            _ => stream.push(&piece[..count], &mut masked),
        }
        if let Some(report) = &mut report {
            write_findings(&stream.take_findings(), report).context("cannot write the report")?;
        }
        match stdout.write_all(&masked).and_then(|()| stdout.flush()) {
            // The reader has had enough, as `head` does.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            written => written.context("cannot write the output")?,
        }
        if count == 0 {
            return Ok(());
        }
    }
}

fn write_findings(findings: &[Finding], report: &mut impl Write) -> io::Result<()> {
    for finding in findings {
        let line = json!({
            "version": REPORT_VERSION,
            "name": finding.name(),
            "kind": finding.kind().to_string(),
            "encoding": finding.encoding().to_string(),
            "start": finding.span().start,
            "end": finding.span().end,
        });
        writeln!(report, "{line}")?;
    }
    report.flush()
}

fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", filter::shown(path))
}
