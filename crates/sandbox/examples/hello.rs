//! Runs one command in a sandbox. `scripts/check-targets` builds this for musl, to show that the init works there.

use fumehood_sandbox::{Sandbox, Spec};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sandbox = Sandbox::start(Spec::new().system("/tmp"))?;
    let output = sandbox.command("echo").arg("Hello from a sandbox").output()?;
    assert!(output.outcome.success(), "{output:?}");
    assert_eq!(output.stdout.to_string(), "Hello from a sandbox\n");
    print!("{}", output.stdout);
    Ok(())
}
