//! `review-bot review`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fumehood::checkout::{Limits, Repository, Source};
use fumehood::frame::Untrusted;
use fumehood::publish::Cleaner;
use review_bot::draft::Draft;
use review_bot::terminal;
use serde_json::json;

use crate::cli::stop_signal;
use crate::review::{self, Proposal, Reviewer};

/// Review the commits of a local repository and print the result; needs no GitHub
#[derive(clap::Args)]
pub struct Args {
    /// The repository, or any directory in it
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// What the change would be merged into; the config is read from here
    #[arg(long, value_name = "REF")]
    base: String,
    /// The change
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    head: String,
    /// Print the review as JSON, with its text in Markdown
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    review: review::Args,
}

pub async fn run(args: Args) -> Result<()> {
    let stop = stop_signal()?;
    let draft = tokio::select! {
        draft = review(&args) => draft?,
        () = stop => bail!("interrupted"),
    };
    let mut out = io::stdout().lock();
    if args.json {
        let Draft { body, comments, findings, .. } = draft;
        let review =
            json!({ "version": 1, "body": body, "comments": comments, "findings": findings });
        return Ok(writeln!(out, "{review:#}")?);
    }
    writeln!(out, "{}", terminal::render(&draft.body))?;
    for comment in draft.comments {
        let first = comment.start_line.map(|first| format!("{first}-")).unwrap_or_default();
        let place = Cleaner::default().path(&comment.path);
        let text = format!("{place}:{first}{}\n\n{}", comment.line, comment.body);
        writeln!(out, "\n{}", terminal::render(&text))?;
    }
    Ok(())
}

async fn review(args: &Args) -> Result<Draft> {
    let reviewer = Reviewer::new(&args.review, Vec::new(), Vec::new())?;
    let unreadable = || format!("cannot use the repository at {:?}", args.repo);
    let start = args.repo.canonicalize().with_context(unreadable)?;
    let source = Source::local(start.ancestors().find(|it| is_repository(it)).unwrap_or(&start))?;
    let base = source.resolve(&args.base).await.with_context(unreadable)?;
    let head = source.resolve(&args.head).await.with_context(unreadable)?;
    let fork = source.merge_base(&base, &head).await?;
    ensure!(fork != head, "{:?} has no commit that {:?} lacks", args.head, args.base);

    let repository = Repository::new(source, std::env::temp_dir(), Limits::default()).await?;
    for commit in [&base, &fork, &head] {
        repository.fetch(commit).await?;
    }
    let mut config = review::config_at(&repository, &base).await?;
    if let Some(agent) = args.review.agent {
        // A model that was named for one agent means nothing to another.
        config.model.take_if(|_| config.agent.is_some_and(|named| named != agent));
        config.agent = Some(agent);
    }
    reviewer.check(&config).await?;
    let changes = repository.diff(&fork, &head).await?;
    let proposal = Proposal {
        title: Untrusted::new(args.head.clone()),
        body: Untrusted::new(String::new()),
        files: changes.into_iter().map(|change| (change.path, change.patch)).collect(),
        unlisted_files: 0,
        base,
        head,
    };
    let secrets = reviewer.secrets();
    Ok(reviewer.review(repository, proposal, &config, &HashSet::new(), secrets).await?.draft)
}

/// The top of a work tree, or a bare repository.
fn is_repository(directory: &Path) -> bool {
    let has = |name| directory.join(name).exists();
    has(".git") || (has("HEAD") && has("objects") && has("refs"))
}
