//! The tools of a tool-calling agent.
//!
//! It stands where a model's API would: it reads one tool call a line, as JSON, and prints each
//! result as the model should get it. The arguments are the hosts that the agent may reach.

#[cfg(target_os = "linux")]
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    use fumehood::Policy;
    use fumehood::tools::Tools;

    let mut policy = Policy::workspace(".");
    for host in std::env::args().skip(1) {
        policy = policy.allow(host);
    }
    let tools = Tools::start(policy).await?;
    println!("{}\n", tools.preamble());
    // The proxy runs on this runtime, so the wait for a line must not block it.
    while let Some(line) = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await? {
        let call: serde_json::Value = serde_json::from_str(&line?)?;
        let name = call["name"].as_str().unwrap_or_default();
        println!("{}", tools.call(name, call["input"].clone()).await.text);
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("The sandbox needs Linux.");
}
