//! A working day gives the same results inside as outside. The tests are the Python files beside this
//! one; `main.py` says how to run them alone.

#![cfg(target_os = "linux")]

use std::process::Command;

fn python(argument: &str) -> String {
    let output = Command::new("python3")
        .args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/everyday/main.py"), argument])
        .env("FUMEHOOD_BINARY", env!("CARGO_BIN_EXE_fumehood"))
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
            #[ignore = "needs Python 3.11, unshare, and the package managers and agents of .ci/tools"]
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

python_tests! {
    fn a_cloud_provider_is_refused_before_any_prompt_leaves;
    fn a_wrong_key_ends_the_agent_at_the_first_401;
    fn an_agent_with_no_launch_profile_runs_under_a_policy_profile;
    fn claude_gets_a_gateways_token_its_model_and_the_managed_settings;
    fn codex_sends_the_organization_and_the_project;
    fn the_users_instructions_and_skills_need_all_tools_and_lose_their_keys;
    fn a_kept_file_gives_way_to_a_newer_one_of_the_hosts;
    fn a_poisoned_cache_is_seen_neither_by_the_host_nor_by_another_project;
    fn a_project_in_gopath_keeps_its_import_path;
    fn a_second_go_build_compiles_nothing;
    fn a_second_run_leaves_the_cache_of_a_live_one_alone;
    fn a_tools_home_in_the_project_is_the_projects;
    fn caches_are_not_kept_under_ci_and_are_apart_for_runs_with_secrets;
    fn caches_can_be_listed_and_cleared;
    fn caches_that_variables_name_can_be_used;
    fn cargos_settings_are_carried_from_a_home_in_usr;
    fn go_works_with_each_kind_of_gopath;
    fn only_listed_directories_are_kept_and_only_downloads_are_the_hosts;
    fn only_what_the_host_publishes_undoes_a_kept_change;
    fn tools_can_write_in_their_directories_beside_the_project;
    fn what_is_installed_in_a_tools_home_is_kept_rescued_or_refused;
    fn cargo_gives_the_same_result_on_native;
    fn conda_gives_the_same_result_on_native;
    fn go_gives_the_same_result_on_native;
    fn gradle_gives_the_same_result_on_native;
    fn make_gives_the_same_result_on_native;
    fn maven_gives_the_same_result_on_native;
    fn npm_gives_the_same_result_on_native;
    fn pip_gives_the_same_result_on_native;
    fn pnpm_gives_the_same_result_on_native;
    fn uv_gives_the_same_result_on_native;
    fn yarn_gives_the_same_result_on_native;
    fn cargo_gives_the_same_result_on_landlock;
    fn conda_gives_the_same_result_on_landlock;
    fn go_gives_the_same_result_on_landlock;
    fn gradle_gives_the_same_result_on_landlock;
    fn make_gives_the_same_result_on_landlock;
    fn maven_gives_the_same_result_on_landlock;
    fn npm_gives_the_same_result_on_landlock;
    fn pip_gives_the_same_result_on_landlock;
    fn pnpm_gives_the_same_result_on_landlock;
    fn uv_gives_the_same_result_on_landlock;
    fn yarn_gives_the_same_result_on_landlock;
    fn a_commit_is_signed_through_a_granted_gpg_agent_or_fails;
    fn a_commit_is_signed_through_a_granted_ssh_agent_or_fails;
    fn global_hooks_aliases_and_conditional_includes_apply;
    fn lfs_files_are_committed_as_pointers;
    fn a_command_that_can_write_the_home_cannot_save_a_policy;
    fn a_dotenv_file_follows_no_symlink_out_and_sets_nothing_on_the_host;
    fn a_dotenv_file_sets_settings_brokers_named_secrets_and_leaves_out_the_rest;
    fn a_port_is_published_under_another_number;
    fn a_saved_policy_reaches_only_its_projects_everyday_runs;
    fn optional_rules_apply_where_they_can_and_stop_no_run;
    fn profiles_add_to_the_default_policy_in_order;
    fn a_granted_file_is_found_through_its_symlink_and_in_a_kept_home;
    fn a_kept_home_and_the_hosts_paths_show_filtered_settings_on_each_backend;
    fn a_password_that_a_setting_names_is_withheld;
    fn files_above_the_project_and_further_variables_apply;
    fn gradle_gets_its_properties_and_scripts_without_their_passwords;
    fn maven_gets_the_systems_and_the_users_settings_on_each_backend;
    fn npm_gets_the_users_the_systems_and_the_projects_settings;
    fn pip_go_and_cargo_get_their_files_and_variables;
    fn pnpm_and_yarn_get_their_settings;
    fn a_conda_environment_has_its_certificates_and_runs;
    fn a_planted_virtual_environment_or_version_file_earns_no_grant;
    fn a_virtual_environments_interpreter_is_granted_through_every_symlink;
    fn an_environment_that_uv_makes_inside_works_outside;
    fn an_interpreter_that_no_manager_installed_is_refused_and_its_environment_stays;
    fn runtimes_see_the_limits;
    fn the_hosts_roots_are_found_where_fedora_and_nixos_keep_them;
    fn version_files_select_among_a_managers_installations;
    fn a_command_that_is_not_found_gets_the_advice_that_fits;
    fn a_denial_with_no_host_rule_names_the_flag;
    fn a_file_that_is_moved_to_tmp_is_kept;
    fn a_home_that_cannot_be_rescued_fails_the_run;
    fn a_move_beside_a_project_in_the_home_or_in_tmp_fails;
    fn a_write_beside_the_project_fails;
    fn dotfiles_symlinks_and_empty_directories_are_kept_too;
    fn files_left_in_the_private_home_are_kept_and_never_return;
}
