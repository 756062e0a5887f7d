//! The git config that the sandbox has in place of the user's, and what it says of hidden files.
//!
//! Git sees a hidden file as empty. Left alone, `git add -A` would commit it so, and the user's next
//! `commit -a` would commit the secret. So hidden files are ignored, and a filter gives git the
//! contents that it already has for those that it tracks.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Backend, Gap, Rule};
use globset::GlobBuilder;

use super::caller::Caller;
use crate::git::config::{self, Applies, Config, Setting};
use crate::git::index::{self, Tracked};
use crate::git::{self, layout};

pub const CONFIG_FILE: &str = "/.fumehood/git/config";
const SYSTEM_CONFIG: &str = "/etc/gitconfig";
const BECAUSE: &str = "git's settings, without credentials or programs";

/// What is taken from the user's own config.
#[rustfmt::skip]
const CARRIED: &[(&str, &str)] = &[
    ("user", "name"), ("user", "email"), ("init", "defaultbranch"), ("core", "autocrlf"),
    ("core", "eol"), ("merge", "conflictstyle"), ("pull", "ff"), ("pull", "rebase"),
    ("push", "default"), ("rebase", "autostash"), ("safe", "directory"),
];

/// The user's config as git would read it for a repository.
pub fn user_config(caller: &Caller, applies: Applies<'_>) -> Config {
    let own = [
        caller.folder("XDG_CONFIG_HOME", ".config").join("git/config"),
        caller.home.join(".gitconfig"),
    ];
    let files = caller.variable("GIT_CONFIG_GLOBAL").map_or(own.to_vec(), |file| vec![file.into()]);
    let mut config = Config::default();
    for file in [PathBuf::from(SYSTEM_CONFIG)].iter().chain(&files) {
        config.add(file, &caller.home, applies);
    }
    config
}

pub struct GitSettings {
    settings: Vec<Setting>,
    ignores: Vec<u8>,
    /// Without mounts, hidden files are only ignored.
    has_mounts: bool,
    pub rules: Vec<Rule>,
    pub gaps: Vec<Gap>,
}

impl GitSettings {
    /// `unconditional` is the user's config with every include.
    pub fn new(
        caller: &Caller,
        unconditional: &Config,
        workspace: &Path,
        backend: Backend,
    ) -> Self {
        let git_dir = layout::git_dir(&workspace.join(".git"));
        let applies = |condition: &[u8], file: &Path| {
            git_dir
                .as_ref()
                .is_some_and(|git_dir| matches_git_dir(condition, file, &caller.home, git_dir))
        };
        let has_includes =
            unconditional.files.len() > 3 || caller.variable("GIT_CONFIG_GLOBAL").is_some();
        let conditional = has_includes.then(|| user_config(caller, &applies));
        let user = conditional.as_ref().unwrap_or(unconditional);

        let default_ignores = caller.folder("XDG_CONFIG_HOME", ".config").join("git/ignore");
        let ignores = user
            .all("core", "excludesfile")
            .next_back()
            .map_or(default_ignores, |file| file.path(&caller.home));
        // A file in the workspace could be a link to anything.
        let ignores =
            Some(ignores).filter(|file| file.is_absolute() && !file.starts_with(workspace));
        let ignores = ignores
            .as_ref()
            .and_then(|file| git::read(file, git::MAX_TEXT_BYTES))
            .unwrap_or_default();

        let carried =
            |setting: &&Setting| CARRIED.iter().any(|(section, key)| setting.is(section, key));
        let mut settings: Vec<_> = user.settings.iter().filter(carried).cloned().collect();
        // The repository's other worktrees are out of sight, not gone.
        settings.push(Setting::new("gc", None, "worktreepruneexpire", "never"));
        let (has_mounts, rules, gaps) = (backend != Backend::Landlock, Vec::new(), Vec::new());
        let mut this = Self { settings, ignores: ignores.clone(), has_mounts, rules, gaps };
        // libgit2, and so cargo, stops at a system config that is there and cannot be read.
        if !has_mounts
            && git::read(SYSTEM_CONFIG.as_ref(), git::MAX_TEXT_BYTES)
                .is_some_and(|text| !may_hold_a_key(&text))
        {
            this.rules.push(Rule::preset(Access::Read, SYSTEM_CONFIG, BECAUSE));
        }
        if has_mounts && !ignores.is_empty() {
            let file = this.generate("ignore", ignores);
            this.settings.push(Setting::new("core", None, "excludesfile", file));
        }
        this
    }

    /// Adds the rules that hide `hidden`, less the preset's for files whose contents git holds anyway.
    pub fn hide(&mut self, hidden: Vec<Rule>, worktrees: &HashSet<&Path>, workspace: &Path) {
        let mut unowned = BTreeSet::new();
        let mut by_worktree = BTreeMap::<PathBuf, Vec<(PathBuf, Rule)>>::new();
        for rule in hidden {
            let real = if rule.path.is_symlink() { rule.path.canonicalize().ok() } else { None };
            let real = real.unwrap_or_else(|| rule.path.clone());
            match real.ancestors().skip(1).find(|top| self.has_mounts && worktrees.contains(top)) {
                Some(top) if real.exists() => {
                    by_worktree.entry(top.to_owned()).or_default().push((real, rule))
                }
                _ => {
                    // A repository may yet be made in any folder above it.
                    let tops =
                        real.ancestors().skip(1).take_while(|top| top.starts_with(workspace));
                    let names = tops
                        .filter_map(|top| real.strip_prefix(top).ok())
                        .filter(|_| real.exists());
                    unowned.extend(
                        names.map(|name| {
                            [b"\n/", &pattern(name.as_os_str().as_bytes())[..]].concat()
                        }),
                    );
                    self.rules.push(rule);
                }
            }
        }
        if !self.has_mounts {
            self.ignores.extend(unowned.into_iter().flatten());
        } else if !unowned.is_empty() {
            let ignores =
                self.ignores.iter().copied().chain(unowned.into_iter().flatten()).collect();
            let setting =
                Setting::new("core", None, "excludesfile", self.generate("new.ignore", ignores));
            let file = self.generate("new.config", config::write(&[setting]));
            let condition =
                [b"gitdir:", &pattern(workspace.as_os_str().as_bytes())[..], b"/"].concat();
            self.settings.push(Setting::new("includeif", Some(&condition), "path", file));
        }
        for (number, (top, hidden)) in by_worktree.into_iter().enumerate() {
            match layout::git_dir(&top.join(".git")).and_then(|git_dir| git_dir.canonicalize().ok())
            {
                Some(git_dir) => self.hide_in_repository(number, &top, &git_dir, &hidden),
                None => self.rules.extend(hidden.into_iter().map(|(_, rule)| rule)),
            }
        }
    }

    /// Without mounts only a variable can lead git to a generated file, so every repository gets the
    /// same ignores.
    pub fn variables(&mut self) -> Vec<(OsString, OsString)> {
        if self.has_mounts || self.ignores.is_empty() {
            return Vec::new();
        }
        let file = self.generate("ignore", self.ignores.clone());
        vec![
            ("GIT_CONFIG_COUNT".into(), "1".into()),
            ("GIT_CONFIG_KEY_0".into(), "core.excludesfile".into()),
            ("GIT_CONFIG_VALUE_0".into(), file.into()),
        ]
    }

    pub fn finish(mut self) -> (Vec<Rule>, Vec<Gap>) {
        self.generate("config", config::write(&self.settings));
        (self.rules, self.gaps)
    }

    fn hide_in_repository(
        &mut self,
        number: usize,
        top: &Path,
        git_dir: &Path,
        hidden: &[(PathBuf, Rule)],
    ) {
        fn relative<'a>(path: &'a Path, top: &Path) -> &'a [u8] {
            path.strip_prefix(top).unwrap_or(path).as_os_str().as_bytes()
        }
        let mut own = Config::default();
        own.add(&layout::common_dir(git_dir).join("config"), top, &|_, _| false);
        let format = own
            .all("extensions", "objectformat")
            .next_back()
            .map_or(&[][..], |format| &format.value);
        let tracked = index::look_up(
            git_dir,
            top,
            format,
            hidden.iter().map(|(path, _)| relative(path, top)),
        );

        let (mut ignores, mut attributes) = ([&self.ignores[..], b"\n"].concat(), Vec::new());
        let (mut visible, mut masked) = (Vec::new(), Vec::new());
        for (path, rule) in hidden {
            let name = relative(path, top);
            // A command can add any name to the index, but not contents that it has never seen.
            match (tracked.get(name), rule.origin) {
                (Some(Tracked::Unchanged), fumehood_sandbox::Origin::Preset(_)) => {
                    visible.push(layout::path_of(name));
                    continue;
                }
                (Some(_), _) => masked.push(layout::path_of(name)),
                (None, _) => {}
            }
            ignores.extend([b"/", &pattern(name)[..], b"\n"].concat());
            attributes.extend([b"/", &pattern(name)[..], b" filter=fumehood\n"].concat());
            self.rules.push(rule.clone());
        }
        self.warn(
            "tracked-file-visible",
            &visible,
            "not hidden, because git holds the same contents",
        );
        self.warn(
            "tracked-file-hidden",
            &masked,
            "hidden, but git tracks it, so `git show` can still read its history",
        );

        let filter = |key, value| Setting::new("filter", Some(b"fumehood"), key, value);
        let settings = [
            Setting::new(
                "core",
                None,
                "excludesfile",
                self.generate(&format!("{number}.ignore"), ignores),
            ),
            Setting::new(
                "core",
                None,
                "attributesfile",
                self.generate(&format!("{number}.attributes"), attributes),
            ),
            filter("clean", "git cat-file blob :0:%f"),
            filter("smudge", "cat"),
            filter("required", "true"),
        ];
        let file = self.generate(&format!("{number}.config"), config::write(&settings));
        let condition = [b"gitdir:", &pattern(git_dir.as_os_str().as_bytes())[..]].concat();
        self.settings.push(Setting::new("includeif", Some(&condition), "path", file));
    }

    fn warn(&mut self, name: &'static str, paths: &[&Path], state: &str) {
        let more = match paths.len() {
            0 => return,
            1 => String::new(),
            count => format!(" (and {} more)", count - 1),
        };
        self.gaps.push(Gap::new(name, format!("{:?}{more} is {state}", paths[0])));
    }

    fn generate(&mut self, name: &str, contents: Vec<u8>) -> PathBuf {
        let path = Path::new(CONFIG_FILE).with_file_name(name);
        self.rules.push(Rule::preset(Access::Generated(contents), &path, BECAUSE));
        path
    }
}

fn may_hold_a_key(config: &[u8]) -> bool {
    String::from_utf8_lossy(config).to_lowercase().lines().any(|line| {
        let names_a_user = line.contains("://") && line.contains('@') && !line.contains("://git@");
        names_a_user || ["extraheader", "pass", "token"].iter().any(|word| line.contains(word))
    })
}

/// A git pattern for this path. White space, which git's files cannot all quote, becomes `?`.
fn pattern(path: &[u8]) -> Vec<u8> {
    let escaped = path.iter().flat_map(|&byte| match byte {
        b'*' | b'?' | b'[' | b'\\' => [Some(b'\\'), Some(byte)],
        ..=b' ' => [None, Some(b'?')],
        _ => [None, Some(byte)],
    });
    escaped.flatten().collect()
}

/// The `gitdir:` conditions, with which people keep a work and a private identity.
fn matches_git_dir(condition: &[u8], file: &Path, home: &Path, git_dir: &Path) -> bool {
    let condition = String::from_utf8_lossy(condition);
    let Some((kind @ ("gitdir" | "gitdir/i"), pattern)) = condition.split_once(':') else {
        return false;
    };
    let beneath = |folder: &Path, rest: &str| {
        format!("{}/{rest}", globset::escape(&folder.to_string_lossy()))
    };
    let mut pattern = match pattern.split_once('/') {
        Some(("~", rest)) => beneath(home, rest),
        Some((".", rest)) => beneath(file.parent().unwrap_or(file), rest),
        Some(("", _)) => pattern.to_owned(),
        _ => format!("**/{pattern}"),
    };
    if pattern.ends_with('/') {
        pattern.push_str("**");
    }
    let glob = GlobBuilder::new(&pattern)
        .literal_separator(true)
        .case_insensitive(kind == "gitdir/i")
        .build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(git_dir))
}
