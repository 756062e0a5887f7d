//! pip, uv and conda.

use super::Place::{Beneath, Config, Home, Named, Prefix, System};
use super::{Format, KeyLists, Tool};

pub(super) const PIP: Tool = Tool {
    files: &[
        (System("/etc/pip.conf"), Format::Ini),
        (System("/etc/xdg/pip/pip.conf"), Format::Ini),
        (Prefix("python3", "pip.conf"), Format::Ini),
        (Home(".pip/pip.conf"), Format::Ini),
        (Config("pip/pip.conf"), Format::Ini),
        (Named("PIP_CONFIG_FILE"), Format::Ini),
    ],
    prefixes: &["PIP_"],
    variables: "PYTHONPATH PYTHONHASHSEED PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED PYTHONUTF8 \
        PYTHONWARNINGS PYTHONOPTIMIZE PYTHONNOUSERSITE PYTHONSAFEPATH",
    keys: KeyLists {
        carried: "index index-url extra-index-url find-links trusted-host no-* only-* prefer-binary pre \
            all-releases uploaded-prior-to require-* constraint build-constraint upgrade* force-reinstall \
            ignore-* user compile use-* check-build-dependencies config-settings break-system-packages \
            root-user-action exists-action platform python-version implementation abi *timeout *retries \
            disable-pip-version-check progress-bar quiet verbose format isolated",
        free: "",
        ignored: "proxy cert cache-dir log config-file keyring-provider",
    },
    ..Tool::NONE
};

pub(super) const UV: Tool = Tool {
    files: &[
        (System("/etc/uv/uv.toml"), Format::Toml),
        (System("/etc/xdg/uv/uv.toml"), Format::Toml),
        (Config("uv/uv.toml"), Format::Toml),
        (Named("UV_CONFIG_FILE"), Format::Toml),
    ],
    above_project: &[("uv.toml", Format::Toml)],
    prefixes: &["UV_"],
    keys: KeyLists {
        carried: "index index.* index-* default-index extra-index-url find-links *insecure-host pip.* no-* \
            offline frozen locked resolution prerelease fork-strategy exclude-* upgrade* reinstall* add-bounds \
            *constraint* override* *dependency-metadata.* config-settings* extra-build-* compile-bytecode \
            link-mode python python-preference python-downloads* managed-python system-python *-install-mirror \
            project-environment required-version require-hashes break-system-packages preview* dev isolated \
            torch-backend native-tls system-certs concurrent-* http-* publish-url check-url venv-* git-lfs",
        free: "",
        ignored: "*proxy *-dir config-file *keyring-provider run-recursion-depth trusted-publishing \
            publish-username",
    },
    ..Tool::NONE
};

/// Also mamba and micromamba.
pub(super) const CONDA: Tool = Tool {
    files: &[
        (System("/etc/conda/.condarc"), Format::Yaml),
        (System("/etc/conda/condarc"), Format::Yaml),
        (Prefix("conda", ".condarc"), Format::Yaml),
        (Beneath("MAMBA_ROOT_PREFIX", "micromamba", ".condarc"), Format::Yaml),
        (Beneath("MAMBA_ROOT_PREFIX", "micromamba", ".mambarc"), Format::Yaml),
        (Config("conda/.condarc"), Format::Yaml),
        (Config("conda/condarc"), Format::Yaml),
        (Home(".conda/.condarc"), Format::Yaml),
        (Home(".conda/condarc"), Format::Yaml),
        (Home(".condarc"), Format::Yaml),
        (Home(".mambarc"), Format::Yaml),
        (Beneath("CONDA_PREFIX", ".conda", ".condarc"), Format::Yaml),
        (Named("CONDARC"), Format::Yaml),
        (Named("MAMBARC"), Format::Yaml),
    ],
    variables: "CONDA_CHANNELS CONDA_CHANNEL_PRIORITY CONDA_SUBDIR CONDA_SOLVER CONDA_OFFLINE \
        CONDA_DEFAULT_CHANNELS CONDA_CHANNEL_ALIAS CONDA_OVERRIDE_CUDA CONDA_OVERRIDE_GLIBC",
    keys: KeyLists {
        carried: "*channels* channel-alias channel-priority migrated-* *-packages track-features subdir* solver \
            sat-solver offline always-* allow-* auto-* add-pip-as-python-dependency pip-interop-enabled \
            *safety-checks path-conflict use-* repodata-* local-repodata-ttl remote-* *-threads envs-dirs \
            changeps1 env-prompt show-* notify-outdated-conda report-errors verbosity quiet",
        free: "",
        ignored: "proxy-servers.* ssl-verify pkgs-dirs anaconda-* conda-build.*",
    },
    ..Tool::NONE
};
