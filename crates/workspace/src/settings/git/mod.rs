//! The git config that the sandbox has in place of the user's, and what it says of hidden files.
//!
//! Git sees a hidden file as empty. Left alone, `git add -A` would commit it so, and the user's next
//! `commit -a` would commit the secret. So hidden files are ignored, and a filter gives git the
//! contents that it already has for those that it tracks.

mod carried;
mod signing;
mod user;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Brokering, Gap, Origin, Rule};

pub use self::user::user_config;
use super::carry::{Carried, Carrier};
use crate::classify;
use crate::git::config::{self, Config, ConfigError, PLAIN_INCLUDES, Setting};
use crate::git::index::{self, Tracked};
use crate::git::{self, layout};

const CONFIG_FILE: &str = "/.fumehood/git/config";
const SYSTEM_CONFIG: &str = "/etc/gitconfig";
const BECAUSE: &str = "git's settings, without credentials";

/// What a sandbox needs so that git works in it, and knows of its hidden files.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct GitSettings {
    /// The generated files, and the rules that hide files.
    pub rules: Vec<Rule>,
    /// The variables that lead git to those files.
    pub variables: Vec<(OsString, OsString)>,
    /// Hidden files whose contents git can still show.
    pub gaps: Vec<Gap>,
    settings: Vec<Setting>,
    /// Those that go in variables, and so beat a repository's own.
    overrides: Vec<Setting>,
    /// The contents of the user's global ignore file.
    user_ignores: Vec<u8>,
    /// Those of the global attributes file.
    user_attributes: Vec<u8>,
}

/// A rule that hides a file, with the file's real path.
type Hidden = (PathBuf, Rule);
/// By the top of the work tree and its git directory.
type Repositories = BTreeMap<(PathBuf, PathBuf), Vec<Hidden>>;

/// For git's ignore and attributes files.
struct Lines {
    ignores: Vec<u8>,
    attributes: Vec<u8>,
}

impl GitSettings {
    /// `hidden` are the rules that hide files. They are among the result's rules, except those of the
    /// preset's for files whose contents git holds anyway. `dot_gits` are the workspace's.
    pub fn new(
        carrier: &Carrier<'_>,
        carried: &mut Carried,
        workspace: &Path,
        brokering: Brokering,
        hidden: Vec<Rule>,
        dot_gits: &HashSet<PathBuf>,
    ) -> Result<Self, ConfigError> {
        let user_config = user::config_in(carrier.caller, workspace)?;
        let global = |key, name| {
            user::contents(&user::global_file(carrier.caller, &user_config, key, name), workspace)
        };
        let mut this = Self {
            variables: vec![("GIT_CONFIG_SYSTEM".into(), CONFIG_FILE.into())],
            settings: carrier.git_settings(&user_config, carried),
            user_ignores: global("excludesfile", "ignore"),
            user_attributes: global("attributesfile", "attributes"),
            ..Self::default()
        };
        for given in user::in_variables(carrier.caller).filter(|it| it.key != "attributesfile") {
            let is_same = |it: &mut Setting| {
                (&it.section, &it.subsection, &it.key)
                    == (&given.section, &given.subsection, &given.key)
            };
            this.overrides.extend(this.settings.extract_if(.., is_same));
        }
        // The repository's other worktrees are out of sight, not gone.
        this.settings.push(Setting::new("gc", None, "worktreepruneexpire", "never"));

        let is_brokered = !matches!(brokering, Brokering::Unavailable(_));
        if is_brokered {
            // A protected file that git checks out is replaced by a copy, which has another inode.
            this.settings.push(Setting::new("core", None, "checkstat", "minimal"));
        }

        let hidden = hidden.into_iter().map(|rule| (real_path(&rule.path), rule)).collect();
        if carrier.capabilities.mounts {
            this.hide_with_mounts(hidden, dot_gits, workspace)?;
        } else {
            let no_repositories = HashSet::new();
            let dot_gits = if is_brokered { dot_gits } else { &no_repositories };
            this.hide_without_mounts(hidden, dot_gits, workspace)?;
        }
        this.generate("config", config::write(&this.settings));
        this.put_overrides_in_variables();
        carrier.show_settings_in(&mut this.rules, carried);
        Ok(this)
    }

    /// Each repository gets ignores and attributes of its own, through an `includeIf`.
    fn hide_with_mounts(
        &mut self,
        hidden: Vec<Hidden>,
        dot_gits: &HashSet<PathBuf>,
        workspace: &Path,
    ) -> Result<(), ConfigError> {
        if !self.user_ignores.is_empty() {
            let file = self.generate("ignore", self.user_ignores.clone());
            self.settings.push(Setting::new("core", None, "excludesfile", file));
        }
        let (repositories, outside_repositories) = by_repository(hidden, dot_gits);
        let for_new_repositories = self.hide_from_any_repository(outside_repositories, workspace);
        if !for_new_repositories.is_empty() {
            let ignores = self
                .generate("new.ignore", [self.user_ignores.clone(), for_new_repositories].concat());
            let settings = [Setting::new("core", None, "excludesfile", ignores)];
            // A pattern that ends in a slash matches all that is beneath it.
            self.include_for(&workspace.join(""), "new.config", &settings);
        }
        for (number, ((top, git_dir), hidden)) in repositories.into_iter().enumerate() {
            let Lines { ignores, attributes } = self.hide_in_repository(&top, &git_dir, hidden)?;
            let ignores = [self.user_ignores.clone(), ignores].concat();
            let ignores = self.generate(&format!("{number}.ignore"), ignores);
            let attributes = [&self.user_attributes[..], b"\n", &attributes].concat();
            let attributes = self.generate(&format!("{number}.attributes"), attributes);
            let mut settings = filter();
            settings.push(Setting::new("core", None, "excludesfile", ignores));
            settings.push(Setting::new("core", None, "attributesfile", attributes));
            self.include_for(&git_dir, &format!("{number}.config"), &settings);
        }
        Ok(())
    }

    /// Only a variable can lead git to a generated file here, so every repository gets the same ignores.
    fn hide_without_mounts(
        &mut self,
        hidden: Vec<Hidden>,
        dot_gits: &HashSet<PathBuf>,
        workspace: &Path,
    ) -> Result<(), ConfigError> {
        // libgit2, and so cargo, stops at a system config that is there and cannot be read.
        let system_config = git::read(SYSTEM_CONFIG.as_ref(), git::MAX_TEXT_BYTES);
        if system_config.is_some_and(|text| !may_hold_a_key(&text)) {
            self.rules.push(Rule::preset(Access::Read, SYSTEM_CONFIG, BECAUSE));
        }
        let (repositories, outside_repositories) = by_repository(hidden, dot_gits);
        let mut ignores = self.user_ignores.clone();
        ignores.extend(self.hide_from_any_repository(outside_repositories, workspace));
        let mut attributes = Vec::new();
        for (number, ((top, git_dir), hidden)) in repositories.into_iter().enumerate() {
            let lines = self.hide_in_repository(&top, &git_dir, hidden)?;
            ignores.extend(lines.ignores);
            attributes.extend(lines.attributes);
            // In any other repository the attributes name a filter that does not exist, and do nothing.
            self.include_for(&git_dir, &format!("{number}.config"), &filter());
        }
        if !attributes.is_empty() {
            attributes = [&self.user_attributes[..], b"\n", &attributes].concat();
        }
        let is_include = |setting: &mut Setting| setting.section == "includeif";
        self.overrides.extend(self.settings.extract_if(.., is_include));
        for (key, contents) in [("excludesfile", ignores), ("attributesfile", attributes)] {
            if !contents.is_empty() {
                let file = self.generate(key, contents);
                self.overrides.push(Setting::new("core", None, key, file));
            }
        }
        Ok(())
    }

    fn put_overrides_in_variables(&mut self) {
        let overrides = std::mem::take(&mut self.overrides);
        if !overrides.is_empty() {
            self.variables.push(("GIT_CONFIG_COUNT".into(), overrides.len().to_string().into()));
        }
        for (number, Setting { section, subsection, key, value }) in
            overrides.into_iter().enumerate()
        {
            let parts = [Some(section.into_bytes()), subsection, Some(key.into_bytes())];
            let name = parts.into_iter().flatten().collect::<Vec<_>>().join(&b'.');
            self.variables.extend([
                (format!("GIT_CONFIG_KEY_{number}").into(), OsString::from_vec(name)),
                (format!("GIT_CONFIG_VALUE_{number}").into(), OsString::from_vec(value)),
            ]);
        }
    }

    /// Adds the rules, and returns lines that ignore their files. A repository may yet be made in any
    /// directory above a file, so the file is listed as seen from each.
    fn hide_from_any_repository(&mut self, hidden: Vec<Hidden>, workspace: &Path) -> Vec<u8> {
        let mut lines = BTreeSet::new();
        for (path, rule) in hidden {
            if path.exists() {
                for top in path.ancestors().skip(1).take_while(|top| top.starts_with(workspace)) {
                    lines.insert([b"\n/".to_vec(), pattern(relative(&path, top))].concat());
                }
            }
            self.rules.push(rule);
        }
        lines.into_iter().flatten().collect()
    }

    fn hide_in_repository(
        &mut self,
        top: &Path,
        git_dir: &Path,
        hidden: Vec<Hidden>,
    ) -> Result<Lines, ConfigError> {
        let mut config = Config::default();
        config.add(&layout::common_dir(git_dir).join("config"), top, PLAIN_INCLUDES)?;
        let format =
            config.last("extensions", "objectformat").map_or(&[][..], |format| &format.value);
        let tracked = index::look_up(
            git_dir,
            top,
            format,
            hidden.iter().map(|(path, _)| relative(path, top)),
        );

        let (mut ignores, mut attributes) = (Vec::new(), Vec::new());
        let (mut visible, mut tracked_but_hidden) = (Vec::new(), Vec::new());
        for (path, rule) in &hidden {
            let name = relative(path, top);
            // One that is visible now is hidden as soon as the user edits it.
            // A tracked one needs the filter wherever its directory is moved to.
            let (start, rest) = match path.file_name() {
                Some(last) if tracked.contains_key(name) => ("**/", last.as_bytes()),
                _ => ("/", name),
            };
            attributes
                .extend([start.as_bytes(), &pattern(rest)[..], b" filter=fumehood\n"].concat());
            // A command can add any name to the index, but not contents that it has never seen.
            match (tracked.get(name), rule.origin) {
                (Some(Tracked::Unchanged), Origin::Preset(_)) => {
                    visible.push(layout::path_of(name));
                    continue;
                }
                (Some(_), _) => tracked_but_hidden.push(layout::path_of(name)),
                (None, _) => {}
            }
            ignores.extend([b"\n/", &pattern(name)[..]].concat());
            self.rules.push(rule.clone());
        }
        // A committed test key or `.envrc` is no news, so it is only listed.
        let (expected, surprising): (Vec<_>, Vec<_>) = visible
            .into_iter()
            .partition(|path| classify::is_often_committed(path.file_name().unwrap_or_default()));
        const VISIBLE: &str = "not hidden, because git holds the same contents";
        self.gaps
            .extend(detail(&expected, VISIBLE).map(|it| Gap::routine("tracked-file-visible", it)));
        self.warn("tracked-file-visible", &surprising, VISIBLE);
        self.warn(
            "tracked-file-hidden",
            &tracked_but_hidden,
            "hidden, but git tracks it, so `git show` can still read its history",
        );
        Ok(Lines { ignores, attributes })
    }

    /// Generates the config file `name`, which applies only in `git_dir`.
    fn include_for(&mut self, git_dir: &Path, name: &str, settings: &[Setting]) {
        let file = self.generate(name, config::write(settings));
        let condition = [b"gitdir:".to_vec(), pattern(git_dir.as_os_str().as_bytes())].concat();
        self.settings.push(Setting::new("includeif", Some(&condition), "path", file));
    }

    fn warn(&mut self, name: &'static str, paths: &[&Path], state: &str) {
        self.gaps.extend(detail(paths, state).map(|detail| Gap::new(name, detail)));
    }

    /// Returns where the sandbox has the file.
    fn generate(&mut self, name: &str, contents: Vec<u8>) -> PathBuf {
        let path = Path::new(CONFIG_FILE).with_file_name(name);
        self.rules.push(Rule::preset(Access::Generated(contents), &path, BECAUSE));
        path
    }
}

/// Those that are in a repository, and the others.
fn by_repository(hidden: Vec<Hidden>, dot_gits: &HashSet<PathBuf>) -> (Repositories, Vec<Hidden>) {
    let mut by_work_tree = BTreeMap::<PathBuf, Vec<Hidden>>::new();
    let (mut repositories, mut others) = (Repositories::new(), Vec::new());
    for (path, rule) in hidden {
        match path.ancestors().skip(1).find(|top| dot_gits.contains(&top.join(".git"))) {
            Some(top) if path.exists() => {
                by_work_tree.entry(top.to_owned()).or_default().push((path, rule))
            }
            _ => others.push((path, rule)),
        }
    }
    for (top, hidden) in by_work_tree {
        match layout::git_dir(&top.join(".git")).and_then(|git_dir| git_dir.canonicalize().ok()) {
            Some(git_dir) => drop(repositories.insert((top, git_dir), hidden)),
            None => others.extend(hidden),
        }
    }
    (repositories, others)
}

fn filter() -> Vec<Setting> {
    // Where the broker hides a file, its size is still the real one.
    let clean = "if test -f %f && test $(head -c1 <%f | wc -c) -eq 0; \
                 then git cat-file blob :0:%f; else cat; fi";
    let keys = [("clean", clean), ("smudge", "cat"), ("required", "true")];
    keys.map(|(key, value)| Setting::new("filter", Some(b"fumehood"), key, value)).into()
}

fn detail(paths: &[&Path], state: &str) -> Option<String> {
    let (first, others) = paths.split_first()?;
    let more =
        if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
    Some(format!("{first:?}{more} is {state}"))
}

/// A rule for a symlink hides its target.
fn real_path(path: &Path) -> PathBuf {
    let target = if path.is_symlink() { path.canonicalize().ok() } else { None };
    target.unwrap_or_else(|| path.to_owned())
}

fn relative<'a>(path: &'a Path, top: &Path) -> &'a [u8] {
    path.strip_prefix(top).unwrap_or(path).as_os_str().as_bytes()
}

fn may_hold_a_key(config: &[u8]) -> bool {
    String::from_utf8_lossy(config).to_lowercase().lines().any(|line| {
        let names_a_user = line.contains("://") && line.contains('@') && !line.contains("://git@");
        names_a_user || ["extraheader", "pass", "token"].iter().any(|word| line.contains(word))
    })
}

/// A git pattern for this path. White space, which git's files cannot all quote, becomes `?`.
fn pattern(path: &[u8]) -> Vec<u8> {
    let mut pattern = Vec::new();
    for &byte in path {
        match byte {
            b'*' | b'?' | b'[' | b'\\' => pattern.extend([b'\\', byte]),
            ..=b' ' => pattern.push(b'?'),
            _ => pattern.push(byte),
        }
    }
    pattern
}
