//! Someone who pastes a block into a shell, in a small project, with no route to any network.

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// The project, with stand-ins for the reader's own programs.
const PROJECT: &str = r#"
mkdir bin project project/advisories && cd project
for program in ../bin/npm ../bin/make agent; do
    printf '#!/bin/sh\nmkdir -p src; echo "$0 ran" | tee ran.txt README.md src/new\n' > $program && chmod +x $program
done
printf '#!/bin/sh\necho canary-of-a-command\n' > ../bin/gcloud && chmod +x ../bin/gcloud
export AWS_ACCESS_KEY_ID=AKIAIOSFODNN7EXAMPLE AWS_SECRET_ACCESS_KEY=canary-of-the-manual AWS_REGION=eu-west-1
echo API_KEY=canary-of-the-manual > .env
echo '{"id": "A-1", "modified": "2026-01-01T00:00:00Z"}' > advisories/A-1.json
git config --global user.name Reader && git config --global user.email reader@example.com
git init -q -b main && git add agent && git commit -qm first
# A denial is an answer too.
fumehood() { command fumehood "$@" || [[ $? == 1 && $1 == explain ]]; }
"#;

pub struct Reader {
    home: TempDir,
}

impl Reader {
    pub fn new() -> Self {
        Self { home: tempfile::tempdir().unwrap() }
    }

    /// The error is all that was printed.
    pub fn pastes(&self, commands: &str) -> Result<(), String> {
        let (home, programs) =
            (self.home.path(), Path::new(env!("CARGO_BIN_EXE_fumehood")).parent().unwrap());
        let output = Command::new("unshare")
            .args(["-rn", "bash", "-euo", "pipefail", "-c", &[PROJECT, commands].concat()])
            .current_dir(home)
            .env_clear()
            .env("HOME", home)
            .env("PATH", format!("{}/bin:{}:/usr/bin:/bin", home.display(), programs.display()))
            .env("API_KEY", "canary-of-the-manual")
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() && !printed.contains("canary") { Ok(()) } else { Err(printed) }
    }
}
