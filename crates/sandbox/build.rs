//! Builds the init (`init/main.rs`) as a small static program, for the library to embed.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=init");
    println!("cargo::rustc-check-cfg=cfg(supported)");
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let known_processor = ["x86_64", "aarch64"].contains(&&*variable("CARGO_CFG_TARGET_ARCH"));
    if variable("CARGO_CFG_TARGET_OS") != "linux" || !known_processor {
        return;
    }
    println!("cargo::rustc-cfg=supported");

    // Under `cargo clippy` the wrapper is clippy, so the init is linted with the rest.
    let mut rustc = match env::var_os("RUSTC_WORKSPACE_WRAPPER").filter(|path| !path.is_empty()) {
        Some(wrapper) => {
            let mut command = Command::new(wrapper);
            command.arg(variable("RUSTC"));
            command
        }
        None => Command::new(variable("RUSTC")),
    };
    rustc
        .args(["init/main.rs", "--edition=2024", "--crate-name=fumehood_init"])
        .args(["--target", &variable("TARGET")])
        .args(["-Copt-level=s", "-Clto", "-Cpanic=abort", "-Cstrip=symbols", "-Coverflow-checks"])
        .args(["-Crelocation-model=static"])
        .args(["-Clink-arg=-nostartfiles", "-Clink-arg=-nostdlib", "-Clink-arg=-static"])
        .arg("-o")
        .arg(PathBuf::from(variable("OUT_DIR")).join("init"));
    if variable("CARGO_CFG_TARGET_ENV") == "musl" {
        // The init has its own `_start`, and rustc would link the one in its copy of `crt1.o` too.
        // For glibc this option would take away rustc's own linker.
        rustc.arg("-Clink-self-contained=no");
    }
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("rustc could not be started to build the sandbox's init");
    assert!(status.success(), "the sandbox's init did not build");
}
