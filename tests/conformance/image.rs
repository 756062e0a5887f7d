//! A Docker image made from nothing. The cases grant it the host's `/usr`.

use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::process::{self, Command};
use std::{env, fs};

pub struct Image {
    pub name: String,
    /// The group that may use the daemon.
    pub group: u32,
}

impl Image {
    pub fn import(scratch: &Path) -> Self {
        let (root, name) =
            (scratch.join("image"), format!("fumehood-conformance:{}", process::id()));
        for directory in ["etc", "sbin", "usr", "var"] {
            fs::create_dir_all(root.join(directory)).unwrap();
        }
        for directory in ["bin", "lib", "lib64"] {
            symlink(format!("usr/{directory}"), root.join(directory)).unwrap();
        }
        let script = "tar -c -C \"$0\" . | docker import -c 'ENV FROM_IMAGE=yes' - \"$1\"";
        let output = Command::new("sh").args(["-c", script]).arg(root).arg(&name).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self { name, group: fs::metadata(socket()).unwrap().gid() }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["image", "rm", "--force", &self.name]).output();
    }
}

pub fn socket() -> String {
    let named = env::var("DOCKER_HOST")
        .ok()
        .and_then(|host| Some(host.strip_prefix("unix://")?.to_owned()));
    named.unwrap_or_else(|| "/var/run/docker.sock".to_owned())
}
