//! Cargo, Go, Maven, Gradle and C.

use super::Place::{Beneath, Config, Home, Named, System};
use super::{Format, KeyLists, Tool};

pub(super) const CARGO: Tool = Tool {
    files: &[
        (Beneath("CARGO_HOME", ".cargo", "config.toml"), Format::Toml),
        (Beneath("CARGO_HOME", ".cargo", "config"), Format::Toml),
        (Beneath("CARGO_HOME", ".cargo", "credentials.toml"), Format::Toml),
    ],
    above_project: &[(".cargo/config.toml", Format::Toml), (".cargo/config", Format::Toml)],
    meets_users_file: true,
    prefixes: &["CARGO_"],
    variables: "RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE RUSTC_BOOTSTRAP RUSTC_WRAPPER RUSTC_WORKSPACE_WRAPPER",
    keys: KeyLists {
        carried: "!target-dir alias.* build.* cache.* cargo-new.* doc.* future-incompat-report.* install.* net.* \
            patch.* paths profile.* registries.* registry.* resolver.* source.* target.* term.* unstable.* \
            credential-alias.* http.timeout http.low-speed-limit http.multiplexing http.check-revoke \
            http.ssl-version* http.user-agent http.debug incremental encoded-rust*flags",
        free: "env.*",
        // From `pkg.*` on, cargo sets these for the programs that it runs.
        ignored: "http.proxy* http.cainfo home log pkg.* manifest-* bin-* crate-name primary-package target-tmpdir makeflags \
            rustc-current-dir",
    },
    ..Tool::NONE
};

pub(super) const GO: Tool = Tool {
    files: &[(Config("go/env"), Format::Assignments), (Named("GOENV"), Format::Assignments)],
    variables: "GOFLAGS GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOINSECURE GOVCS GOTOOLCHAIN GOOS GOARCH \
        GO386 GOAMD64 GOARM GOARM64 GOEXPERIMENT GODEBUG GOFIPS140 GOWORK GO111MODULE CGO_ENABLED CGO_CFLAGS \
        CGO_CPPFLAGS CGO_CXXFLAGS CGO_LDFLAGS",
    keys: KeyLists {
        carried: "goflags goproxy gonoproxy goprivate gosumdb gonosumdb goinsecure govcs gotoolchain goos goarch \
            goamd64 goarm* go386 goexperiment godebug gofips140 gowork go111module cgo-* cc cxx ar pkg-config",
        free: "",
        ignored: "gocache gomodcache gopath gotmpdir",
    },
    ..Tool::NONE
};

pub(super) const MAVEN: Tool = Tool {
    files: &[
        (System("/etc/maven/settings.xml"), Format::Xml),
        (System("/etc/maven/toolchains.xml"), Format::Xml),
        (Home(".m2/settings.xml"), Format::Xml),
        (Home(".m2/toolchains.xml"), Format::Xml),
        (Home(".mavenrc"), Format::Script),
    ],
    variables: "MAVEN_OPTS MAVEN_ARGS",
    keys: KeyLists {
        carried: "mirrors.* profiles.* active-profiles.* plugin-groups.* offline interactive-mode toolchain.* \
            servers.server.id servers.server.username servers.server.*-permissions \
            servers.server.configuration.http-headers.property.name servers.server.configuration.*timeout",
        free: "profiles.profile.properties.*",
        ignored: "proxies.* use-plugin-registry",
    },
    ..Tool::NONE
};

pub(super) const GRADLE: Tool = Tool {
    files: &[
        (Beneath("GRADLE_USER_HOME", ".gradle", "gradle.properties"), Format::Properties),
        (Beneath("GRADLE_USER_HOME", ".gradle", "init.gradle"), Format::Script),
        (Beneath("GRADLE_USER_HOME", ".gradle", "init.gradle.kts"), Format::Script),
        (Beneath("GRADLE_USER_HOME", ".gradle", "init.d"), Format::Script),
    ],
    variables: "GRADLE_OPTS JAVA_OPTS JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS",
    keys: KeyLists {
        carried: "org.gradle.* kotlin.* android.* kapt.* system-prop.file.encoding system-prop.user.* *url \
            *username *user",
        free: "",
        ignored: "system-prop.*proxy* signing.*",
    },
    ..Tool::NONE
};

/// What make, CMake and the build scripts of other languages read.
pub(super) const C: Tool = Tool {
    variables: "CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LDLIBS PKG_CONFIG_PATH CMAKE_GENERATOR \
        CMAKE_BUILD_TYPE CMAKE_PREFIX_PATH SOURCE_DATE_EPOCH MAKEFLAGS CPATH C_INCLUDE_PATH \
        CPLUS_INCLUDE_PATH LIBRARY_PATH",
    ..Tool::NONE
};

/// Where Go, pip, uv, git and curl find their passwords.
pub(super) const NETRC: Tool = Tool {
    files: &[(Home(".netrc"), Format::Netrc)],
    keys: KeyLists { carried: "login", free: "", ignored: "" },
    ..Tool::NONE
};
