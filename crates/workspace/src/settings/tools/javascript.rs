//! npm, pnpm and Yarn.

use super::Place::{Config, Home, Named, Prefix, System};
use super::{Format, KeyLists, Tool};

/// pnpm and Yarn 1 read npm's files too.
pub(super) const NPM_AND_PNPM: Tool = Tool {
    files: &[
        (System("/etc/npmrc"), Format::Npmrc),
        (Prefix("node", "etc/npmrc"), Format::Npmrc),
        (Home(".npmrc"), Format::Npmrc),
        (Named("NPM_CONFIG_GLOBALCONFIG"), Format::Npmrc),
        (Named("npm_config_globalconfig"), Format::Npmrc),
        (Named("NPM_CONFIG_USERCONFIG"), Format::Npmrc),
        (Named("npm_config_userconfig"), Format::Npmrc),
        (Config("pnpm/rc"), Format::Npmrc),
        (Config("pnpm/config.yaml"), Format::Yaml),
    ],
    hidden: &[(".npmrc", Format::Npmrc)],
    prefixes: &["npm_config_", "pnpm_config_"],
    variables: "NODE_ENV NODE_OPTIONS COREPACK_NPM_REGISTRY COREPACK_ENABLE_STRICT COREPACK_ENABLE_AUTO_PIN",
    keys: KeyLists {
        carried: "registry *:registry registries.* replace-registry-host always-auth *:always-auth *:username \
            ignore-* foreground-scripts script-shell shell node-options enable-pre-post-scripts unsafe-perm \
            allow-* dangerously-allow-all-builds *-built-dependencies strict-* block-exotic-subdeps trust-policy* \
            before min-release-age minimum-release-age* resolution-mode tag tag-version-prefix preid scope \
            save save-* package-lock* lockfile* format-package-lock *frozen-lockfile shrinkwrap git-branch-lockfile \
            omit* include* production dev only also optional bin-links rebuild-bundle legacy-* \
            install-* global-style prefer-* offline force dry-run engine-strict node-version cpu os libc \
            auto-install-peers dedupe-* resolve-peers-* *hoist* node-linker symlink package-import-method \
            *virtual-store* modules-* side-effects-cache* verify-* *workspace* catalog-mode shell-emulator \
            use-node-version *package-manager* audit* fund update-notifier access provenance init-* init.* \
            git git-* commit-hooks sign-git-* message if-present yes depth fetch-* maxsockets *-concurrency \
            loglevel color progress unicode json long parseable timing reporter editor viewer \
            python *-mirror *-mirror:* *-binary-site *-binary-host disturl build-from-source arch target* jobs",
        free: "",
        ignored: "proxy *-proxy noproxy cache cache-* store-dir state-dir logs-* tmp prefix global-prefix local-prefix global-*dir \
            userconfig globalconfig user-agent npm-version node-gyp metrics-registry browser auth-type otp \
            email *:email username ca cafile",
    },
    ..Tool::NONE
};

pub(super) const YARN: Tool = Tool {
    files: &[(Home(".yarnrc"), Format::Yarnrc), (Home(".yarnrc.yml"), Format::Yaml)],
    hidden: &[(".yarnrc", Format::Yarnrc), (".yarnrc.yml", Format::Yaml)],
    above_project: &[(".yarnrc", Format::Yarnrc), (".yarnrc.yml", Format::Yaml)],
    meets_users_file: true,
    prefixes: &["YARN_"],
    keys: KeyLists {
        carried: "registry *:registry *npm-registry-server *npm-publish-* *npm-always-auth npm-audit-* \
            npm-minimal-age-gate npm-preapproved-packages approved-git-repositories always-auth enable-* \
            ignore-* --* yarn-path yarn-offline-mirror* save-* init-* version-* workspaces-* *-ssl \
            node-linker nm-* pnp-* plugins* package-extensions.* supported-architectures.* catalog* \
            default-* prefer-* checksum-behavior compression-level cache-migration-mode *-patterns changeset-* \
            log-filters* unsafe-http-whitelist http-timeout http-retry network-concurrency network-timeout \
            child-concurrency task-pool-* progress-bar-style virtual-folder install-state-path patch-folder \
            constraints-path ts-enable-auto-types cache-folder",
        free: "",
        ignored: "*proxy global-folder last-update-check disable-self-update-check email username prefix \
            telemetry-* cafile *ca-file-path",
    },
    ..Tool::NONE
};
