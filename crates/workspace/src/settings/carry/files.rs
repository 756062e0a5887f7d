//! The settings that tools take from files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Origin, Rule};

use super::{Carried, Carrier};
use crate::git;
use crate::settings::caches::ToolHome;
use crate::settings::filter::Filter;
use crate::settings::formats::Format;
use crate::settings::read_without_symlinks;
use crate::settings::tools::{Place, TOOLS, Tool};

const BECAUSE: &str = "a tool's settings, without its credentials";
const UNREADABLE: &str = "it does not parse, or may hold a key";
const NO_PLACE: &str = "this backend has no place for it";
/// Far above any real one. A project's files are parsed at every start.
const MAX_BYTES: u64 = 256 << 10;
const PNPM_STORE: &str = "~/.local/share/pnpm/store";
/// The JVM takes the home from the user database, and not from `HOME`.
const MAVEN_HOME: &str = "\nMAVEN_OPTS=\"-Duser.home=$HOME $MAVEN_OPTS\"\n";

impl Carrier<'_> {
    /// Where one of the preset's rules hides a tool's file for its tokens, shows the rest of it.
    pub fn show_settings_in(&self, rules: &mut [Rule], carried: &mut Carried) {
        let is_hiding =
            |rule: &&mut Rule| rule.access == Access::Hide && rule.origin != Origin::User;
        for rule in rules.iter_mut().filter(is_hiding) {
            let Some((tool, format)) = tool_that_reads(&rule.path) else { continue };
            let Ok(bytes) = read_without_symlinks(&rule.path, MAX_BYTES) else { continue };
            let mut filter = Filter::new(self.keys, &tool.keys);
            match format.filter(&bytes, &mut filter) {
                Some(text) if filter.has_carried => rule.access = Access::Mask(text.into()),
                Some(_) => {}
                None => carried.leave_out(self.name_of(&rule.path), [UNREADABLE]),
            }
            carried.leave_out(self.name_of(&rule.path), filter.left_out);
        }
    }

    pub(super) fn add_files(&self, tool: &Tool, carried: &mut Carried) {
        for &(place, format) in tool.files {
            let is_the_images = matches!(place, Place::System(_) | Place::Prefix(..));
            if self.capabilities.image && is_the_images {
                continue;
            }
            let Some((host, inside)) = place.locate(self.caller) else { continue };
            let Ok(metadata) = host.metadata() else { continue };
            if let Place::Named(variable) = place {
                carried.variables.push((variable.into(), inside.clone().into()));
            }
            if metadata.is_dir() {
                for entry in fs::read_dir(&host).into_iter().flatten().flatten() {
                    let inside = inside.join(entry.file_name());
                    self.add_file(tool, format, &entry.path(), &inside, carried);
                }
            } else {
                self.add_file(tool, format, &host, &inside, carried);
            }
        }
    }

    pub(super) fn add_files_above(&self, tool: &Tool, workspace: &Path, carried: &mut Carried) {
        for directory in workspace.ancestors().skip(1) {
            for (name, format) in tool.above_project {
                let file = directory.join(name);
                if file.is_file() && carried.rules.iter().all(|rule| rule.path != file) {
                    self.add_file(tool, *format, &file, &file, carried);
                }
            }
        }
    }

    /// With no mounts, the sandbox's home is not where the user's is.
    pub(super) fn lead_to_the_home(&self, workspace: &Path, carried: &mut Carried) {
        if self.capabilities.mounts || self.caller.program("java").is_none() {
            return;
        }
        let mut gradle = self.caller.directory("GRADLE_USER_HOME", ".gradle");
        match self.kept_home {
            _ if gradle.starts_with(workspace) => {}
            Some(home) => gradle = home.join(".gradle"),
            None => carried.rules.push(Rule::preset(Access::Private, &gradle, BECAUSE)),
        }
        carried.variables.push(("GRADLE_USER_HOME".into(), gradle.into()));
        append(carried, self.caller.home.join(".mavenrc"), MAVEN_HOME);
    }

    /// pnpm puts its store in the project if it cannot hard-link from the home, as it cannot here.
    pub(super) fn keep_pnpms_store_in_the_home(&self, carried: &mut Carried) {
        if !self.capabilities.image && self.caller.program("pnpm").is_some() {
            let settings = self.caller.home.join(".config/pnpm/rc");
            append(carried, settings, &format!("store-dir={PNPM_STORE}\n"));
            // From version 11 it reads no such file.
            carried.variables.push(("pnpm_config_store_dir".into(), PNPM_STORE.into()));
        }
    }

    fn add_file(
        &self,
        tool: &Tool,
        format: Format,
        host: &Path,
        inside: &Path,
        carried: &mut Carried,
    ) {
        let Ok(real) = host.canonicalize() else { return };
        // A command could have made a symlink there, and sees the real file anyway.
        let is_in_system = host == inside && host.starts_with("/usr") && real.starts_with("/usr");
        let is_covered = self.is_in_a_private_tool_home(&real);
        if self.is_writable(host) || (is_in_system && !is_covered) {
            return;
        }
        if self.is_granted(&real) && host == inside && !is_covered {
            // The user's own grants are not filtered. This adds the symlinks on the way.
            return carried.rules.push(Rule::preset(Access::Read, host, BECAUSE));
        }
        let Some(bytes) = git::read(&real, MAX_BYTES) else {
            let is_too_long = real.metadata().is_ok_and(|it| it.len() > MAX_BYTES);
            return carried
                .leave_out(self.name_of(host), is_too_long.then_some("it is over 256 KiB"));
        };
        let mut filter = Filter::new(self.keys, &tool.keys);
        let Some(text) = format.filter(&bytes, &mut filter) else {
            return carried.leave_out(self.name_of(host), [UNREADABLE]);
        };
        if format == Format::Netrc && text.is_empty() {
            return;
        }
        let is_whole = !filter.has_changed && host == inside;
        let access = if !self.capabilities.replaces_files
            && is_whole
            && self.needs_real_file(tool, &real, &bytes)
        {
            Some(Access::Read)
        } else {
            self.has_place_for(inside).then(|| Access::Generated(text.into()))
        };
        match access {
            Some(access) => carried.rules.push(Rule::preset(access, inside, BECAUSE)),
            None if filter.has_carried => carried.leave_out(self.name_of(host), [NO_PLACE]),
            None => {}
        }
        carried.leave_out(self.name_of(host), filter.left_out);
    }

    /// Such a one is mounted over the host's, even in a tree that is granted.
    fn is_in_a_private_tool_home(&self, real: &Path) -> bool {
        let holds_it = |ToolHome { path, .. }: &ToolHome| {
            real.starts_with(path)
                && !self.granted.iter().any(|tree| tree.starts_with(path) && real.starts_with(tree))
        };
        !self.capabilities.image
            && !real.starts_with(&self.caller.home)
            && ToolHome::with_locks(self.caller).iter().any(holds_it)
    }

    /// Where no file can be replaced, a tool that opens the host's own path stops if it cannot read it.
    fn needs_real_file(&self, tool: &Tool, real: &Path, contents: &[u8]) -> bool {
        let is_public =
            real.starts_with("/etc") && real.metadata().is_ok_and(|it| it.mode() & 0o4 != 0);
        let is_met = tool.meets_users_file || !real.starts_with(&self.caller.home);
        is_public || (is_met && !self.keys.flags(contents))
    }

    fn has_place_for(&self, inside: &Path) -> bool {
        let home = &self.caller.home;
        if self.capabilities.image {
            // The daemon would make the directories above it, which commands then could not write.
            return inside.parent() == Some(home);
        }
        let cargo = self.caller.directory("CARGO_HOME", ".cargo");
        self.capabilities.replaces_files
            || if inside.starts_with(home) {
                self.kept_home.is_none()
            } else {
                inside.starts_with(cargo)
            }
    }
}

fn append(carried: &mut Carried, path: PathBuf, text: &str) {
    match carried.rules.iter_mut().find(|rule| rule.path == path) {
        Some(Rule { access: Access::Generated(contents), .. }) => contents.extend(text.bytes()),
        _ => carried.rules.push(Rule::preset(Access::Generated(text.into()), path, BECAUSE)),
    }
}

fn tool_that_reads(path: &Path) -> Option<(&'static Tool, Format)> {
    TOOLS.iter().find_map(|tool| {
        let (_, format) = tool.hidden.iter().find(|(name, _)| path.ends_with(name))?;
        Some((tool, *format))
    })
}
