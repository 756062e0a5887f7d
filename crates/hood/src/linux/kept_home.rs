//! The home that a sandbox keeps between runs.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use fumehood_contain::{Existing, RelPath, Root};
use fumehood_sandbox::{Access, Rule, Spec};

use super::preset::Places;
use crate::{Error, Policy};

pub(super) fn make(policy: &Policy, places: &Places) -> Result<(), Error> {
    let Some(named) = &policy.home else { return Ok(()) };
    let home = places.locate_for_host(policy, named);
    home.and_then(|home| DirBuilder::new().recursive(true).mode(0o700).create(home))
        .map_err(failed(named))
}

/// With no mounts, `HOME` is the kept directory's own path, where tools would find none of the user's
/// files. So each generated file is shown there too, and a symlink leads to each granted file
/// and to the instructions.
pub(super) fn furnish(policy: &Policy, places: &Places, spec: &mut Spec) -> Result<(), Error> {
    let capabilities = policy.capabilities();
    let Some(named) = policy.home.as_ref().filter(|_| capabilities.replaces_files) else {
        return Ok(());
    };
    let kept = places.locate(named);
    let root = Root::open(&kept).map_err(io::Error::other).map_err(failed(named))?;
    let in_home = |path: &Path| RelPath::new(path.strip_prefix(&places.caller.home).ok()?).ok();
    let make_way =
        |name: &RelPath| root.create_dir_all(&name.parent().unwrap_or_else(RelPath::root));

    let instructions: Vec<_> =
        policy.context.read_without_keys.iter().map(|path| places.locate(path)).collect();

    // A file that a command has put in the way is left, and only keeps the settings from later commands.
    let mut copies = Vec::new();
    for rule @ Rule { path, access, .. } in spec.rules() {
        let is_linked = *access == Access::Read && (path.is_file() || instructions.contains(path));
        let is_shown = is_linked || matches!(access, Access::Generated(_));
        let Some(name) = in_home(path).filter(|_| is_shown && !path.starts_with(&kept)) else {
            continue;
        };
        // An earlier run may have made a symlink, which now leads elsewhere. A command's own would lead a
        // mount astray, so it goes too.
        if root.read_link(&name).is_ok() {
            let _ = root.remove_file(&name);
        }
        if capabilities.mounts {
            continue;
        } else if is_linked {
            remove_mount_point(&root, &name);
            let _ = make_way(&name).and_then(|_| root.symlink(path, &name, Existing::Keep));
        } else {
            // The broker answers only an `open`, so the name must be there, as a mount point would be.
            let _ = make_way(&name).and_then(|_| root.write(&name, "", Existing::Keep));
            let mut copy = rule.clone();
            copy.path = kept.join(name.as_path());
            copies.push(copy);
        }
    }
    spec.extend(copies);
    Ok(())
}

/// A run with mounts leaves an empty file or directory.
fn remove_mount_point(root: &Root, name: &RelPath) {
    let _ = match root.read(name, 0) {
        Ok(_) => root.remove_file(name),
        Err(_) => root.remove_dir(name),
    };
}

fn failed(named: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { path: named.to_owned(), role: "the kept home", cause }
}
