//! Codex.

mod features;
mod output;

use toml::{Table, Value, toml};

pub(crate) use self::features::enabled_features;
pub(crate) use self::output::parse;
use crate::mcp::Transport;
use crate::profile::{Conversation, Mode};
use crate::{ConfigFile, Launch, Profile, Site, Tools};

pub(crate) const HIDDEN: &[&str] =
    &["**/.codex", "**/.agents", "**/AGENTS.md", "**/AGENTS.override.md"];

pub(crate) fn configure(profile: &Profile, mode: Mode, site: &Site, launch: &mut Launch) {
    make_home(profile, site, launch);
    if mode == Mode::Batch {
        launch.arg("exec");
    }
    match &profile.resumes {
        Some(Conversation::Latest) => launch.args(["resume", "--last"]),
        Some(Conversation::Id(id)) => launch.args(["resume", id]),
        None => {}
    }
    if mode == Mode::Batch {
        launch.args(["--json", "--skip-git-repo-check"]);
    }
    if profile.tools == Tools::All {
        // Arguments leave `config.toml` to the user, who can change it from inside.
        let mut settings = connection(profile);
        settings.extend(unrestricted(site));
        launch.args.extend(settings.iter().map(|(key, value)| format!("--config={key}={value}")));
    } else {
        launch.args(["--ephemeral", "--ignore-rules"]);
    }
    if let Some(schema) = &profile.schema {
        let path = site.in_home(".codex/answer-schema.json");
        launch.arg(format!("--output-schema={path}"));
        launch.files.push(ConfigFile::whole(path, schema.to_string()));
    }
}

pub(crate) fn make_home(profile: &Profile, site: &Site, launch: &mut Launch) {
    let home = launch.directory(site.in_home(".codex"));
    launch.set("CODEX_HOME", home);
    if profile.tools != Tools::All {
        let mut settings = connection(profile);
        settings.extend(restricted(profile));
        let path = site.in_home(".codex/config.toml");
        launch.files.push(ConfigFile::whole(path, settings.to_string()));
    }
}

pub(crate) fn mcp_servers(profile: &Profile) -> Table {
    let entry = |transport: &Transport| {
        let mut entry = match transport.clone() {
            Transport::Http(url) => toml! { url = url },
            Transport::Stdio { program, args } => toml! { command = program args = args },
        };
        // Nobody is there to answer its question, and a run without its tools would mislead.
        entry.extend(toml! { default_tools_approval_mode = "approve" required = true });
        Value::Table(entry)
    };
    profile.servers.iter().map(|server| (server.name.clone(), entry(&server.transport))).collect()
}

// The built-in provider ignores `OPENAI_BASE_URL` and wants a sign-in, so the profile names its own.
fn connection(profile: &Profile) -> Table {
    let (url, variable) = (profile.endpoint().to_string(), profile.key().variable());
    let mut settings = toml! {
        model_provider = "fumehood"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        approval_policy = "never"

        [model_providers.fumehood]
        name = "fumehood"
        base_url = url
        env_key = variable
        wire_api = "responses"

        [model_providers.fumehood.env_http_headers]
        "OpenAI-Organization" = "OPENAI_ORGANIZATION"
        "OpenAI-Project" = "OPENAI_PROJECT"
    };
    settings.extend(profile.model.clone().map(|model| ("model".into(), model.into())));
    if !profile.servers.is_empty() {
        settings.insert("mcp_servers".into(), mcp_servers(profile).into());
    }
    settings
}

// `sandbox_mode` alone keeps the shell, which reads any file and prints the key.
fn restricted(profile: &Profile) -> Table {
    let features = features::switched_off(&profile.codex_features);
    toml! {
        sandbox_mode = "read-only"
        web_search = "disabled"
        project_doc_max_bytes = 0
        skills.include_instructions = false
        agents.enabled = false
        features = features
    }
}

fn unrestricted(site: &Site) -> Table {
    let trusted = Value::from(toml! { trust_level = "trusted" });
    let projects = Table::from_iter([(site.workspace.clone(), trusted)]);
    toml! {
        // Its own sandbox cannot start inside another.
        sandbox_mode = "danger-full-access"
        projects = projects

        // The first would outlive the conversation; the rest call hosts that the sandbox refuses.
        [features]
        daemon_auto_start = false
        apps = false
        plugins = false
        remote_plugin = false
    }
}
