//! `fumehood sanitize`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use fumehood::sanitize::{Finding, MAX_MARKDOWN_BYTES, Sanitized, Sanitizer};

use super::redact::rejoined;
use crate::filter;

/// Make untrusted text safe to post or print
#[derive(clap::Args)]
pub struct Args {
    /// Where the text will be shown
    #[arg(long = "as", value_name = "MODE", default_value = "markdown", ignore_case = true)]
    mode: Mode,
    /// Keep links to this place live: example.com, *.example.com or example.com/docs
    #[arg(long, value_name = "HOST")]
    allow_link: Vec<OsString>,
    /// Keep links with no host live, such as #usage
    #[arg(long)]
    allow_relative_links: bool,
    /// Keep references to issues live, such as #12
    #[arg(long)]
    allow_references: bool,
    /// Cut the output to at most this many characters
    #[arg(long, value_name = "N")]
    max_chars: Option<usize>,
    /// Write what was changed, and where, as JSON Lines
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The text, in UTF-8 [default: standard input]
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Mode {
    /// GitHub Flavored Markdown
    Markdown,
    /// One line of plain text
    Title,
    /// A terminal or a log
    Terminal,
}

#[derive(serde::Serialize)]
struct ReportLine {
    version: u32,
    kind: &'static str,
    action: &'static str,
    line: usize,
    column: usize,
    start: usize,
    end: usize,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let max_chars = args.max_chars.unwrap_or(usize::MAX);
    let mut sanitizer = Sanitizer::new().max_chars(max_chars);
    for rule in args.allow_link {
        sanitizer = sanitizer.allow_link(&filter::argument("--allow-link", rule)?)?;
    }
    if args.allow_relative_links {
        sanitizer = sanitizer.allow_relative_links();
    }
    if args.allow_references {
        sanitizer = sanitizer.allow_references();
    }
    let report = args.report.as_deref();
    ensure!(
        !report.is_some_and(|report| filter::is_input(report, args.file.as_deref())),
        "--report would overwrite the input"
    );

    let max_bytes =
        if args.mode == Mode::Markdown { MAX_MARKDOWN_BYTES } else { filter::MAX_TEXT_BYTES };
    let text = filter::read(args.file.as_deref(), max_bytes)?;
    let sanitize = |text: &str, report| {
        anyhow::Ok(match args.mode {
            Mode::Markdown => reported(sanitizer.markdown(text)?, report)?,
            Mode::Terminal => reported(sanitizer.terminal(text), report)?,
            Mode::Title => {
                // The line ending of a one-line file is not part of the title, and is put back if there is room.
                let line = text.trim_end_matches(['\r', '\n']);
                let title = reported(sanitizer.title(line), report)?;
                if line.len() < text.len() && title.chars().count() < max_chars {
                    title + "\n"
                } else {
                    title
                }
            }
        })
    };
    let mut output = sanitize(&text, report)?;
    if let Some(masked) = rejoined::masked(&text, &output) {
        output = sanitize(&masked, None)?;
    }
    filter::write(&output)?;
    Ok(ExitCode::SUCCESS)
}

fn reported<M>(safe: Sanitized<M>, report: Option<&Path>) -> anyhow::Result<String> {
    if let Some(path) = report {
        write_report(path, safe.findings())
            .with_context(|| format!("cannot write the report to {}", filter::shown(path)))?;
    }
    Ok(safe.into_string())
}

fn write_report(path: &Path, findings: &[Finding]) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for &Finding { kind, action, ref range, line, column, .. } in findings {
        let (kind, action) = (kind.as_str(), action.as_str());
        serde_json::to_writer(
            &mut file,
            &ReportLine {
                version: 1,
                kind,
                action,
                line,
                column,
                start: range.start,
                end: range.end,
            },
        )?;
        file.write_all(b"\n")?;
    }
    file.flush()
}
