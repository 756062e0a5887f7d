//! One table of cases, run on each backend, as root and as another user, with the host's Landlock and
//! with older ones.
//!
//! Each trial is a process of its own with a scratch home, so this program has four roles: the
//! harness, one case (`--case`), a caller for a case to signal, starve or give a terminal (`--caller`,
//! or `--apply` for a stage), and a command that makes random file calls (`--calls`). A trial that this
//! host cannot run is ignored with the reason, or fails if `FUMEHOOD_TEST_STRICT` is set.
#![forbid(unsafe_code)]

#[cfg(target_os = "linux")]
mod caller;
#[cfg(target_os = "linux")]
mod cases;
#[cfg(target_os = "linux")]
mod differences;
#[cfg(target_os = "linux")]
mod harness;
#[cfg(target_os = "linux")]
mod image;
#[cfg(target_os = "linux")]
mod lab;
#[cfg(target_os = "linux")]
mod modes;
#[cfg(target_os = "linux")]
mod random_calls;

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [role, name] if role == "--case" => {
            cases::all()
                .find(|case| case.name == name)
                .map(|case| (case.run)(&lab::Lab::new()))
                .unwrap();
            std::process::ExitCode::SUCCESS
        }
        [role, command @ ..] if role == "--caller" => caller::run(command),
        [role, stage] if role == "--apply" => caller::apply(stage),
        [role, seeds] if role == "--calls" => {
            random_calls::run(seeds.parse().unwrap());
            std::process::ExitCode::SUCCESS
        }
        _ => harness::run(),
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {}
