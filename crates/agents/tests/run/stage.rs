//! A workspace, a scripted model and a hood that reaches nothing else.

use std::time::Duration;
use std::{env, fs};

use fumehood_agents::{Agent, Launcher, Profile, Program, Script, ScriptedModel, Tools};
use fumehood_hood::{Hood, Policy, Upstream};
use tempfile::TempDir;

pub const KEY: &str = "a-dummy-key-that-only-the-scripted-model-takes";

pub struct Stage {
    directory: TempDir,
}

/// Never one from `PATH`, which would be the developer's own.
pub fn installed(agent: Agent) -> Program {
    let variable = format!("FUMEHOOD_TEST_{}", agent.name().to_uppercase());
    Program::at(env::var_os(&variable).unwrap_or_else(|| panic!("set {variable}"))).unwrap()
}

pub fn scripted(agent: Agent, tools: Tools, script: Script) -> (ScriptedModel, Profile) {
    let model = ScriptedModel::start(agent, script).unwrap();
    let profile = Profile::new(agent, tools).with_endpoint(model.endpoint());
    (model, profile)
}

impl Stage {
    pub fn new() -> Self {
        let stage = Self { directory: TempDir::new().unwrap() };
        fs::create_dir(stage.path("")).unwrap();
        stage
    }

    pub fn path(&self, in_workspace: &str) -> String {
        let path = self.directory.path().canonicalize().unwrap().join("repo").join(in_workspace);
        path.to_str().unwrap().into()
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(std::path::Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn policy(&self) -> Policy {
        Policy::workspace(self.path("")).upstream(Upstream::None).timeout(Duration::from_secs(120))
    }

    pub async fn hood(&self, launcher: &Launcher) -> Hood {
        start(launcher, self.policy()).await
    }
}

pub async fn start(launcher: &Launcher, policy: Policy) -> Hood {
    let builder = Hood::builder(launcher.confine(policy).unwrap());
    builder.secret(launcher.key_variable(), KEY).start().await.unwrap()
}
