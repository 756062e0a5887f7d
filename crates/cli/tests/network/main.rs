//! Real clients inside `fumehood run` reach local servers. The tests are the Python files beside
//! this one; `main.py` says how to run them alone.

#![cfg(target_os = "linux")]

use std::process::Command;

fn python(argument: &str) -> String {
    python_on(None, argument)
}

fn python_on(backend: Option<&str>, argument: &str) -> String {
    let output = Command::new("python3")
        .args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/network/main.py"), argument])
        .env("FUMEHOOD_BINARY", env!("CARGO_BIN_EXE_fumehood"))
        .envs(backend.map(|name| ("FUMEHOOD_TEST_BACKEND", name)))
        .output()
        .expect("python3 is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

macro_rules! python_tests {
    ($(fn $name:ident;)*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            #[ignore = "needs Python 3.11, unshare, ip, openssl, curl and the client that it names"]
            fn $name() {
                python(stringify!($name));
            }
        )*
    };
}

#[test]
#[ignore = "needs Python 3.11"]
fn every_python_test_is_listed_here() {
    assert_eq!(python("--list").lines().collect::<Vec<_>>(), NAMES);
}

/// These depend on what that backend does in another way: ports, sockets, and the sandbox's own files.
#[test]
#[ignore = "needs what those tests need"]
fn real_clients_work_on_the_landlock_backend() {
    for name in [
        "a_key_works_for_a_loopback_port",
        "a_published_port_is_on_the_hosts_loopback_alone",
        "a_server_started_inside_works_with_plain_curl",
        "git_clones_and_pushes_over_ssh_with_a_granted_agent",
        "node_fetch_reaches_granted_hosts",
        "the_jvm_reaches_granted_hosts",
    ] {
        python_on(Some("landlock"), name);
    }
}

python_tests! {
    fn an_aws_key_that_expires_is_replaced_with_no_failed_request;
    fn boto3_gets_no_signature_for_sts_iam_or_an_unnamed_service;
    fn boto3_reaches_s3_and_bedrock_with_no_real_key_inside;
    fn cargo_fetches_from_a_private_registry;
    fn curl_reaches_granted_hosts;
    fn curl_reaches_granted_hosts_over_socks;
    fn node_fetch_reaches_granted_hosts;
    fn pip_installs_from_a_private_index;
    fn python_reaches_granted_hosts;
    fn streamed_events_reach_the_user_as_they_are_sent;
    fn the_jvm_reaches_granted_hosts;
    fn a_company_proxy_carries_every_path_and_keeps_its_password;
    fn a_company_proxy_is_given_the_checked_address_unless_it_must_resolve;
    fn a_company_proxy_that_is_down_is_not_gone_around;
    fn a_denial_is_one_line_whose_flags_lead_to_the_host;
    fn a_peer_too_slow_for_the_last_bytes_is_reset_and_the_user_is_told;
    fn a_published_port_is_on_the_hosts_loopback_alone;
    fn a_server_started_inside_works_with_plain_curl;
    fn connecting_as_the_first_act_works_every_time;
    fn deny_beats_a_wildcard_and_names_its_rule;
    fn inside_there_is_no_resolver_and_no_route;
    fn only_an_allowed_loopback_port_works_with_plain_curl;
    fn publishing_a_port_that_is_taken_names_it;
    fn the_last_bytes_to_a_granted_port_arrive;
    fn the_last_reply_on_a_published_port_arrives;
    fn the_network_closes_when_the_caller_is_killed;
    fn a_canary_key_reaches_the_server_and_nothing_inside;
    fn a_key_is_kept_from_an_untrusted_server_and_the_user_is_told;
    fn a_key_is_kept_from_plain_http_and_the_user_is_told;
    fn a_key_works_for_a_loopback_port;
    fn a_placeholder_in_another_header_is_reported_with_the_fix;
    fn a_private_key_beside_an_extra_ca_stays_outside;
    fn the_audit_log_records_the_network_and_is_out_of_reach;
    fn git_clones_and_pushes_over_https_with_a_brokered_token;
    fn git_clones_and_pushes_over_ssh_with_a_granted_agent;
    fn ssh_to_an_unlisted_port_names_the_flag;
    fn a_grpc_client_works_with_a_placeholder;
    fn anthropics_sdk_works_with_a_placeholder;
    fn azures_sdks_work_with_a_placeholder;
    fn fsspec_reads_the_right_bytes_from_a_keys_host;
    fn googles_sdk_works_with_a_placeholder;
    fn openais_sdk_works_with_a_placeholder;
    fn a_key_that_expires_is_replaced_with_no_failed_request;
    fn a_policy_file_can_name_a_secrets_command_and_headers;
    fn a_secret_command_runs_in_an_empty_directory_with_no_writable_path;
    fn a_secret_command_that_fails_stops_the_run_with_its_cause;
    fn a_secret_command_that_the_sandbox_could_change_is_refused;
}
