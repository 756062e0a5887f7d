//! Codex's feature switches. Without all tools, every one is off but those that it cannot run without.

use std::collections::BTreeMap;

/// The default models call every tool, an MCP server's too, from JavaScript in an isolate that has
/// no files and no network.
const NEEDED: &[&str] =
    &["code_mode_host", "code_mode_host_grpc", "code_mode_host_output_truncation"];

/// Every other feature that the verified release turns on.
const ON_BY_DEFAULT: &str = "
    api_key_cyber_access_programs api_key_model_discovery apps auth_elicitation
    bedrock_setup_wizard browser_annotation_api browser_use browser_use_external
    browser_use_full_cdp_access cli_daybreak code_mode_interrupt compaction_image_budget
    computer_use content_item_kinds daemon_auto_start deferred_tool_world_state
    enable_request_compression fast_mode goals guardian_approval
    guardian_include_additional_context guardian_reuse_parent_compaction hooks image_generation
    in_app_browser in_app_chat in_app_dictation in_app_local_automation in_app_updates
    in_app_voice incremental_tools incremental_tools_legacy_gcp instant_interrupt
    mcp_oauth_refresh_coordination mentions_v2 multi_agent plugin_sharing plugins
    prediction_preserve_parent_tools reasoning_effort_override remote_plugin
    retain_client_tool_outputs shell_snapshot shell_tool skill_mcp_dependency_install
    skill_search sleep_tool system_proxy_fallback tool_call_mcp_elicitation tool_suggest
    ultrafast_mode unbounded_connection_retries unified_exec unified_exec_tty
    unified_image_budget untrusted_as_tool_output view_image workspace_dependencies
    write_stdin_approval
";

/// The names that `codex features list` shows as on. Its lines are a name, a stage and a boolean.
pub(crate) fn enabled_features(listing: &str) -> Vec<String> {
    let enabled =
        listing.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "removed", _] => None,
            [name, .., "true"] => Some(name.to_owned()),
            _ => None,
        });
    enabled.collect()
}

pub(super) fn switched_off(also: &[String]) -> BTreeMap<&str, bool> {
    let names = ON_BY_DEFAULT.split_whitespace().chain(also.iter().map(String::as_str));
    names.filter(|name| !NEEDED.contains(name)).map(|name| (name, false)).collect()
}
