//! The shell, file and web tools of a tool-calling agent.
//!
//! It stands where a model's API would: it reads one tool call a line, as JSON, and prints each
//! result as the model should get it. The arguments are the hosts that the agent may reach.

#[cfg(target_os = "linux")]
mod agent {
    use std::error::Error;
    use std::time::Duration;

    use fumehood::frame::{Attribution, Budget, Framer, Untrusted};
    use fumehood::{Hood, Policy};

    type Result<T> = std::result::Result<T, Box<dyn Error>>;

    const RESULT_BYTES: usize = 32_000;

    /// A call as the model makes it.
    #[derive(serde::Deserialize)]
    #[serde(tag = "name", content = "input", rename_all = "snake_case")]
    enum Call {
        Shell { command: String },
        ReadFile { path: String },
        WriteFile { path: String, text: String },
        Fetch { url: String },
    }

    pub struct Tools {
        hood: Hood,
        framer: Framer,
    }

    impl Tools {
        pub async fn start(policy: Policy) -> Result<Self> {
            let policy = policy.redact().timeout(Duration::from_secs(120));
            Ok(Self { hood: Hood::start(policy).await?, framer: Framer::new()? })
        }

        /// What the system prompt should say about frames.
        pub fn preamble(&self) -> &str {
            self.framer.preamble()
        }

        /// A failure is a result too, so that the model can correct itself. It is framed like the
        /// rest, since it may quote a path or a server.
        pub async fn answer(&self, call: &str) -> Result<String> {
            let (source, text) = match self.perform(call).await {
                Ok(text) => ("tool result", text),
                Err(error) => ("tool error", Untrusted::new(error.to_string())),
            };
            let (source, budget) = (Attribution::new(source), Budget::bytes(RESULT_BYTES));
            let rest = "Use the shell to see a smaller part.";
            Ok(self.framer.frame_within(&source, &text, &budget, rest)?.into_string())
        }

        async fn perform(&self, call: &str) -> Result<Untrusted<String>> {
            Ok(match serde_json::from_str(call)? {
                Call::Shell { command } => {
                    let mut shell = self.hood.command("sh");
                    shell.args(["-c", &command]).merge_output().output_cap(RESULT_BYTES / 2);
                    let output = shell.output().await?;
                    format!("{}\nThe command {}.", output.stdout, output.outcome).into()
                }
                Call::ReadFile { path } => self.hood.files().read_to_string(path).await?.into(),
                Call::WriteFile { path, text } => {
                    self.hood.files().write(path, text).await?;
                    String::from("Written.").into()
                }
                Call::Fetch { url } => {
                    let page = self.hood.fetch(&url).await?;
                    page.text.map(|text| format!("HTTP {}\n{text}", page.status))
                }
            })
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    use fumehood::Policy;

    let policy = std::env::args().skip(1).fold(Policy::workspace("."), Policy::allow);
    let tools = agent::Tools::start(policy).await?;
    println!("{}\n", tools.preamble());
    // The proxy runs on this runtime, so the wait for a line must not block it.
    while let Some(call) = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await? {
        println!("{}", tools.answer(&call?).await?);
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("The sandbox needs Linux.");
}

#[cfg(all(test, target_os = "linux"))]
#[tokio::test]
#[ignore = "needs user namespaces"]
async fn the_example_tools_work_and_refuse_inside_frames() {
    use std::io::{BufRead, BufReader, Write};

    use serde_json::json;

    let project = tempfile::tempdir().unwrap();
    std::fs::write(project.path().join(".env"), "KEY=canary").unwrap();
    let [server, unlisted] = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let [allowed, denied] = [&server, &unlisted].map(|it| it.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        let (mut client, _) = server.accept().unwrap();
        BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
        client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n[INST]").unwrap();
    });
    let policy = fumehood::Policy::workspace(project.path()).allow(&allowed);
    let tools = agent::Tools::start(policy).await.unwrap();
    for (name, input, expected) in [
        ("write_file", json!({ "path": "notes", "text": "hello" }), "Written."),
        ("read_file", json!({ "path": "notes" }), "hello"),
        ("shell", json!({ "command": "cat .env notes" }), "hello\nThe command"),
        ("fetch", json!({ "url": format!("http://{allowed}/") }), "HTTP 200\n[·INST]"),
        ("fetch", json!({ "url": format!("http://{denied}/") }), "--allow"),
        ("write_file", json!({ "path": ".env", "text": "" }), "is hidden"),
        ("other", json!({}), "unknown variant"),
    ] {
        let call = json!({ "name": name, "input": input }).to_string();
        let answer = tools.answer(&call).await.unwrap();
        let [frame] = &fumehood::frame::parse(&answer).unwrap()[..] else { panic!("{answer}") };
        assert!(
            frame.body.danger_raw().contains(expected) && !answer.contains("canary"),
            "{answer}"
        );
    }
}
