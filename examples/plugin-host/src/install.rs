//! `plugin-host install` and `update`.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use fumehood::checkout::{self, Repository};
use fumehood::contain::{RelPath, Root};
use fumehood::package::{Npm, Registry};
use fumehood::{Hood, Policy};

use crate::confine::{self, Limits};
use crate::log;
use crate::store::{Draft, Manifest, Plugin, Source, Store};

const COPY_TIMEOUT: Duration = Duration::from_secs(600);
/// How much of a failed copy's output is shown.
const MAX_OUTPUT_BYTES: usize = 16 << 10;

#[derive(clap::Args)]
pub struct Options {
    /// Take URL to be a directory on this machine, and copy it
    #[arg(long, requires = "url")]
    local: bool,
    /// The only server that `npm install` can reach [default: the one that npm is configured with]
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    #[command(flatten)]
    limits: Limits,
}

impl Options {
    fn source(&self, url: &OsStr) -> Result<Source> {
        if self.local {
            let real = fs::canonicalize(url).with_context(|| format!("cannot install {url:?}"))?;
            Ok(Source::Local(real))
        } else {
            Ok(Source::Git(url.to_string_lossy().into_owned()))
        }
    }
}

pub async fn install(store: &Store, url: &OsStr, options: &Options) -> Result<Plugin> {
    let source = options.source(url)?;
    let check_name = |manifest: &Manifest| store.require_unused_name(manifest);
    let (draft, manifest) = build(store, &source, options, check_name).await?;
    store.publish(&draft, &manifest, source)
}

/// Until the new version is built and checked, the old one stays in place and goes on serving.
pub async fn update(
    store: &Store,
    name: &str,
    url: Option<&OsStr>,
    options: &Options,
) -> Result<Plugin> {
    let old = store.installation(name)?;
    let source = match url {
        Some(url) => options.source(url)?,
        None => old.source.clone().with_context(|| {
            format!("the source of {name} is not recorded; use `update {name} URL` or `update {name} --local DIR`")
        })?,
    };
    let check_name = |manifest: &Manifest| {
        ensure!(manifest.name.as_str() == name, "that source holds {}, not {name}", manifest.name);
        Ok(())
    };
    let (draft, _) = build(store, &source, options, check_name).await?;
    store.replace(&old, &draft, source)?;
    Ok(store.find(name)?)
}

/// Fetches and builds a plugin outside the list of plugins.
async fn build(
    store: &Store,
    source: &Source,
    options: &Options,
    check_name: impl Fn(&Manifest) -> Result<()>,
) -> Result<(Draft, Manifest)> {
    let registry = options.registry.as_deref().map(str::parse::<Registry>).transpose()?;
    let policy = options.limits.policy(ByteSize::gib(2));
    let draft = store.draft()?;
    match source {
        Source::Git(url) => clone(url, &draft).await?,
        Source::Local(directory) => {
            let directory = directory
                .canonicalize()
                .with_context(|| format!("cannot install {directory:?}"))?;
            store.require_no_overlap(&directory)?;
            // Before copying what may be the wrong directory, and a large one.
            check_name(&Manifest::read(&Root::open(&directory)?)?)?;
            copy(&directory, &draft, &policy).await?;
        }
    }
    let files = draft.files()?;
    let manifest = Manifest::read(&files)?;
    check_name(&manifest)?;

    if files.metadata(&RelPath::new("package.json")?).is_ok() {
        store.require_unreadable(&policy)?;
        confine::check(&policy).await?;
        let registry = registry.map_or_else(Registry::configured, Ok);
        let registry = registry.context("cannot use npm's registry (name one with --registry)")?;
        log::note("running npm in a sandbox");
        Npm::new(registry, policy)?.build_project(&draft.path).await?;
    }

    // Otherwise a build could take a name that the operator means to give secrets to.
    let built = Manifest::read(&files).context("after its build")?;
    ensure!(built.name == manifest.name, "its build changed its name to {}", built.name);
    for (member, path) in [("entry", Some(&built.entry)), ("server", built.server.as_ref())] {
        let opened = path.map(|path| files.open_file(&path.0)).transpose();
        opened.with_context(|| format!("the manifest's `{member}` is not one of its files"))?;
    }
    Ok((draft, built))
}

async fn clone(url: &str, draft: &Draft) -> Result<()> {
    let source =
        checkout::Source::remote(url).context("cannot install that (a directory needs --local)")?;
    let beside = draft.path.parent().context("a draft is in a directory")?;
    let repository = Repository::new(source, beside, checkout::Limits::default()).await?;
    let commit = repository.fetch_default().await?;
    Ok(fs::rename(repository.check_out(&commit).await?.path(), &draft.path)?)
}

async fn copy(directory: &Path, draft: &Draft, policy: &Policy) -> Result<()> {
    confine::check(policy).await?;
    fs::create_dir(&draft.path)?;
    // Symlinks are copied, not followed. A read-only original must not make a copy that npm cannot fill.
    let script = r#"cp -RP -- "$0"/. . && chmod -R u+rwX . && rm -rf .git"#;
    let policy = policy.clone().read(directory).write(&draft.path).current_dir(&draft.path);
    let hood = Hood::start(policy.timeout(COPY_TIMEOUT)).await?;
    let mut command = hood.command("sh");
    command.args(["-c", script]).arg(directory).merge_output().output_cap(MAX_OUTPUT_BYTES);
    let output = command.output().await.context("copying it could not start")?;
    let printed = output.stdout.to_string().trim_end().replace('\n', "\n  | ");
    ensure!(output.outcome.success(), "copying it {}\n  | {printed}", output.outcome);
    Ok(())
}
