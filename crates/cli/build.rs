//! Links the optimised command so that it loads sooner. Each option is used only if a trial program
//! links and runs with it, since linkers and C libraries differ.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=hot.ld");
    let is_native = variable("HOST") == variable("TARGET");
    if variable("CARGO_CFG_TARGET_OS") != "linux" || !is_native || variable("OPT_LEVEL") == "0" {
        return;
    }
    let hot_code = Path::new(&variable("CARGO_MANIFEST_DIR")).join("hot.ld");
    let options = [
        format!("-T{}", hot_code.display()),
        // Relocations as a bitmap: 6 kB in place of 500 kB.
        "-Wl,-z,pack-relative-relocs".to_owned(),
        // The unwinder is linked in, which leaves one library fewer to load.
        "-Wl,--push-state,--whole-archive,-l:libgcc_eh.a,--pop-state".to_owned(),
    ];
    for option in options.iter().filter(|option| works(option)) {
        println!("cargo::rustc-link-arg-bins={option}");
    }
}

fn works(option: &str) -> bool {
    const TRIAL: &str = "fn main() { std::panic::catch_unwind(|| panic!()).unwrap_err(); }";
    let program = PathBuf::from(variable("OUT_DIR")).join("trial");
    let source = program.with_extension("rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args([&format!("-Clink-arg={option}"), "-o"])
        .args([&program, &source]);
    let succeeds = |command: &mut Command| {
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|end| end.success())
    };
    fs::write(&source, TRIAL).is_ok()
        && succeeds(&mut rustc)
        && succeeds(&mut Command::new(program))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
