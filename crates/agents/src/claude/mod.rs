//! Claude Code.

mod output;

use serde_json::{Map, Value, json};

pub(crate) use self::output::parse;
use crate::mcp::Transport;
use crate::profile::{Conversation, Mode};
use crate::{ConfigFile, Key, Launch, Profile, Site, Tools};

pub(crate) const HIDDEN: &[&str] =
    &["**/.claude", "**/.mcp.json", "**/CLAUDE.md", "**/CLAUDE.local.md", "**/AGENTS.md"];

const READ_TOOLS: &[&str] = &["Read", "Grep", "Glob"];

/// Claude Code remembers an approved key by this many of its last characters.
const REMEMBERED_KEY_CHARS: usize = 20;

pub(crate) fn configure(profile: &Profile, mode: Mode, site: &Site, launch: &mut Launch) {
    set_environment(profile, site, launch);
    if mode == Mode::Batch {
        launch.args(["--print", "--output-format=json"]);
        launch.args.extend(profile.max_turns().map(|turns| format!("--max-turns={turns}")));
    }
    if profile.tools == Tools::All {
        launch.files.push(first_run_answers(profile, site));
        // It refuses to skip its prompts for root, unless it is told that it is confined.
        launch.set("IS_SANDBOX", "1");
        launch.arg("--permission-mode=bypassPermissions");
        // Its own sandbox cannot start inside another.
        let settings =
            json!({ "sandbox": { "enabled": false }, "skipDangerousModePermissionPrompt": true });
        launch.arg(format!("--settings={settings}"));
    } else {
        restrict(profile, site, launch);
    }
    if !profile.servers.is_empty() {
        launch.arg(format!("--mcp-config={}", json!({ "mcpServers": mcp_servers(profile) })));
    }
    launch.args.extend(profile.model.iter().map(|model| format!("--model={model}")));
    launch.args.extend(profile.schema.iter().map(|schema| format!("--json-schema={schema}")));
    match &profile.resumes {
        Some(Conversation::Latest) => launch.arg("--continue"),
        Some(Conversation::Id(id)) => launch.arg(format!("--resume={id}")),
        None => {}
    }
}

pub(crate) fn set_environment(profile: &Profile, site: &Site, launch: &mut Launch) {
    let config = launch.directory(site.in_home(".claude"));
    launch.set("CLAUDE_CONFIG_DIR", config);
    launch.set("ANTHROPIC_BASE_URL", profile.endpoint().as_str());
    // Updates, telemetry and its plugin catalogue are on hosts that the sandbox refuses.
    launch.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    launch.set("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1");
    if profile.tools != Tools::All {
        launch.set("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1");
        launch.set("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
        // Otherwise `@path` in untrusted text attaches that file, with no tool call.
        launch.set("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        // A subscription would bring the connectors of its claude.ai account.
        launch.set("ENABLE_CLAUDEAI_MCP_SERVERS", "false");
    }
}

/// The no-tools profile in the terms of the Agent SDK, which the ACP adapter wraps.
pub(crate) fn sdk_options(profile: &Profile) -> Value {
    let mut options = json!({
        "tools": [],
        "settingSources": [],
        "strictMcpConfig": true,
        "allowedTools": server_permissions(profile),
    });
    if let Some(model) = &profile.model {
        options["model"] = json!(model);
    }
    options
}

// `--bare` would drop Grep, Glob and subscription tokens, and `--safe-mode` the profile's MCP servers.
fn restrict(profile: &Profile, site: &Site, launch: &mut Launch) {
    let built_in = if profile.tools == Tools::ReadOnly { READ_TOOLS } else { &[] };
    if profile.tools == Tools::ReadOnly {
        // `--restricted` keeps the file tools beneath the directory where it starts.
        launch.current_dir.clone_from(&site.workspace);
    }
    launch.args([
        "--restricted",
        "--strict-mcp-config",
        "--disable-slash-commands",
        "--no-session-persistence",
        "--permission-mode=dontAsk",
    ]);
    launch.arg(format!("--tools={}", built_in.join(",")));
    let mut allowed = server_permissions(profile);
    allowed.extend(built_in.iter().map(|tool| (*tool).into()));
    if !allowed.is_empty() {
        launch.arg(format!("--allowedTools={}", allowed.join(",")));
    }
}

fn server_permissions(profile: &Profile) -> Vec<String> {
    profile.servers.iter().map(|server| format!("mcp__{}", server.name)).collect()
}

fn mcp_servers(profile: &Profile) -> Map<String, Value> {
    let entry = |transport: &Transport| match transport {
        Transport::Http(url) => json!({ "type": "http", "url": url }),
        Transport::Stdio { program, args } => json!({ "command": program, "args": args }),
    };
    profile.servers.iter().map(|server| (server.name.clone(), entry(&server.transport))).collect()
}

/// Its first-run wizard signs in, which would put a real token in the sandbox. A project's plugins
/// load only once it is trusted.
fn first_run_answers(profile: &Profile, site: &Site) -> ConfigFile {
    let mut state = json!({
        "hasCompletedOnboarding": true,
        "projects": { &site.workspace: { "hasTrustDialogAccepted": true } },
    });
    if let (Some(placeholder), Key::Anthropic) = (&site.placeholder, profile.key()) {
        let skipped = placeholder.chars().count().saturating_sub(REMEMBERED_KEY_CHARS);
        let tail: String = placeholder.chars().skip(skipped).collect();
        state["customApiKeyResponses"] = json!({ "approved": [tail] });
    }
    ConfigFile::json_patch(site.in_home(".claude/.claude.json"), state)
}
