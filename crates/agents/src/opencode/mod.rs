//! OpenCode.

mod output;

use serde_json::{Value, json};

pub(crate) use self::output::parse;
use crate::mcp::Transport;
use crate::profile::{Conversation, Mode};
use crate::{Launch, Profile, Site, Tools};

/// Its switches alone still run a repository's plugins and read its nested instructions. Hiding
/// these and starting in an empty directory each prevent that, and the profile does both.
pub(crate) const HIDDEN: &[&str] = &[
    "**/.opencode",
    "**/opencode.json",
    "**/opencode.jsonc",
    "**/.claude",
    "**/.agents",
    "**/AGENTS.md",
    "**/CLAUDE.md",
    "**/CONTEXT.md",
];

const READ_TOOLS: &[&str] = &["read", "grep", "glob", "list"];

const ALWAYS_OFF: &[&str] = &["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"];
const OFF_WITHOUT_ALL_TOOLS: &[&str] =
    &["PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "DEFAULT_PLUGINS"];

pub(crate) fn configure(profile: &Profile, mode: Mode, site: &Site, launch: &mut Launch) {
    set_environment(profile, site, launch);
    if mode == Mode::Batch {
        // With no title it asks the model for one, and so sends the prompt twice.
        launch.args(["run", "--format", "json", "--title", "fumehood"]);
    }
    if profile.tools != Tools::All {
        launch.arg("--pure");
    }
    match &profile.resumes {
        Some(Conversation::Latest) => launch.arg("--continue"),
        Some(Conversation::Id(id)) => launch.arg(format!("--session={id}")),
        None => {}
    }
}

pub(crate) fn set_environment(profile: &Profile, site: &Site, launch: &mut Launch) {
    let restricted = if profile.tools == Tools::All { &[] } else { OFF_WITHOUT_ALL_TOOLS };
    for switch in ALWAYS_OFF.iter().chain(restricted) {
        launch.set(&format!("OPENCODE_DISABLE_{switch}"), "1");
    }
    // It takes its directory from this variable where there is one.
    launch.set("PWD", launch.current_dir.clone());
    // It expands `{env:…}` and `{file:…}` in the text, before it reads that as JSON.
    let config = config(profile, site).to_string();
    let config = config.replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:");
    launch.set("OPENCODE_CONFIG_CONTENT", config);
}

/// `run` has no option for a schema, and does not start in the workspace, so the prompt says both.
pub(crate) fn input(profile: &Profile, site: &Site, prompt: &str) -> String {
    let mut input = prompt.to_owned();
    if profile.tools == Tools::ReadOnly {
        let workspace = json!(site.workspace);
        input += &format!("\n\nThe project is in the directory {workspace}. Use absolute paths.");
    }
    if let Some(schema) = &profile.schema {
        input += &format!("\n\nEnd with a message that is only JSON of this schema: {schema}");
    }
    input
}

fn config(profile: &Profile, site: &Site) -> Value {
    let (provider, path) =
        if profile.key().is_anthropic() { ("anthropic", "/v1") } else { ("openai", "") };
    let url = format!("{}{path}", profile.endpoint());
    let mut config = json!({
        "autoupdate": false,
        "share": "disabled",
        "enabled_providers": [provider],
        "provider": { provider: { "options": { "baseURL": url } } },
        "permission": permission(profile, site),
    });
    if let Some(model) = &profile.model {
        let name = model.strip_prefix(&format!("{provider}/")).unwrap_or(model);
        config["model"] = json!(format!("{provider}/{name}"));
        // Its catalogue is not fetched, so a newer model has to be declared.
        config["provider"][provider]["models"] = json!({ name: {} });
    }
    if let Some(turns) = profile.max_turns() {
        // This only reminds the model to finish.
        config["agent"] = json!({ "build": { "steps": turns } });
    }
    if profile.tools != Tools::All {
        // Both start programs that the repository chooses.
        config["lsp"] = json!(false);
        config["formatter"] = json!(false);
    }
    for server in &profile.servers {
        config["mcp"][&server.name] = match &server.transport {
            Transport::Http(url) => json!({ "type": "remote", "url": url, "enabled": true }),
            Transport::Stdio { program, args } => {
                let command: Vec<_> = [program].into_iter().chain(args).collect();
                json!({ "type": "local", "command": command, "enabled": true })
            }
        };
    }
    config
}

// The last matching rule wins, and `*` is first both as written and as sorted.
fn permission(profile: &Profile, site: &Site) -> Value {
    if profile.tools == Tools::All {
        return json!({ "*": "allow" });
    }
    let mut permission = json!({ "*": "deny" });
    for server in &profile.servers {
        permission[format!("{}_*", server.name)] = json!("allow");
    }
    if profile.tools == Tools::ReadOnly {
        for tool in READ_TOOLS {
            permission[tool] = json!("allow");
        }
        let beneath = format!("{}/*", site.workspace.trim_end_matches('/'));
        permission["external_directory"] = json!({ "*": "deny", beneath: "allow" });
    }
    permission
}
