//! `fumehood frame`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use fumehood::frame::{Attribution, Budget, Framer, Untrusted};

use crate::filter;

/// Wrap untrusted text for a prompt, in markers that it cannot forge
#[derive(clap::Args)]
pub struct Args {
    /// Where the text came from; the model sees this
    #[arg(long, value_name = "NAME", required_unless_present = "preamble")]
    source: Option<OsString>,
    /// Cut the text so that the whole output has at most this many bytes
    #[arg(long, value_name = "N")]
    max_bytes: Option<usize>,
    /// Put a mark between the words; for prose, not code
    #[arg(long)]
    datamark: bool,
    /// Print only what the system prompt should say about frames
    #[arg(long, conflicts_with_all = ["source", "max_bytes", "file"])]
    preamble: bool,
    /// The text, in UTF-8 [default: standard input]
    file: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let framer = if args.datamark { Framer::fresh()?.datamark() } else { Framer::fresh()? };
    let Some(source) = args.source else {
        filter::write(&format!("{}\n", framer.preamble()))?;
        return Ok(ExitCode::SUCCESS);
    };
    let source = filter::argument("--source", source)?;
    let text = filter::read(args.file.as_deref(), filter::MAX_TEXT_BYTES)?;
    let body = Untrusted::new(text.strip_prefix('\u{FEFF}').unwrap_or(&text));
    let budget = Budget::bytes(args.max_bytes.unwrap_or(usize::MAX));
    let frame = framer
        .frame_within(&Attribution::new(source), &body, &budget, "Raise --max-bytes for the rest.")
        .context("--max-bytes is too small")?;
    filter::write(frame.as_str())?;
    Ok(ExitCode::SUCCESS)
}
