//! Which changes to a repository's config are harmless.

use crate::git::config::Setting;

/// What the user had before any command ran.
pub(crate) struct Users<'a> {
    /// With those of included files.
    pub settings: &'a [Setting],
    pub had_branch: &'a dyn Fn(&[u8]) -> bool,
    /// Whether a branch still exists.
    pub has_branch: &'a dyn Fn(&[u8]) -> bool,
}

/// Why a config file may not go from `old` to `new`, if it may not. `users` is `None` for a
/// repository that a command made.
pub(crate) fn objection(
    old: &[Setting],
    new: &[Setting],
    users: Option<&Users<'_>>,
    is_inert: impl Fn(&Setting) -> bool,
) -> Option<String> {
    if let Some(setting) = first_change(old, new, |setting| !is_inert(setting)) {
        return Some(format!("{} is not known to be harmless", name(setting)));
    }
    let users = users?;
    let is_bare = |settings: &[Setting]| {
        settings.iter().rfind(|it| it.is("core", "bare")).is_some_and(|it| it.value != b"false")
    };
    if is_bare(old) != is_bare(new) {
        return Some("core.bare decides whether your repository has a work tree".into());
    }
    let is_users_route = |setting: &Setting| {
        setting.section == "remote"
            && ["url", "pushurl", "mirror"].contains(&&*setting.key)
            && users.has_remote(subsection(setting))
    };
    let redirected = first_change(old, new, is_users_route)
        .or_else(|| new.iter().find(|it| !old.contains(it) && users.is_redirected_by(it)))
        .or_else(|| old.iter().find(|it| !new.contains(it) && users.depends_on(it)))?;
    Some(format!("{} decides where your repository fetches or pushes", name(redirected)))
}

impl Users<'_> {
    fn remotes(&self) -> impl Iterator<Item = &[u8]> {
        let urls = self.settings.iter().filter(|it| it.section == "remote" && it.key == "url");
        urls.map(subsection)
    }

    fn has_remote(&self, name: &[u8]) -> bool {
        self.remotes().any(|remote| remote == name)
    }

    /// A new remote's refs need not be under its own name: `git remote rename` changes that first.
    fn may_fetch_to(&self, remote: &[u8], destination: &[u8]) -> bool {
        let Some(rest) = destination.strip_prefix(b"refs/remotes/") else { return false };
        if self.has_remote(remote) {
            return rest.starts_with(&[remote, b"/"].concat());
        }
        let first = |name: &[u8]| name.split(|byte| *byte == b'/').next().map(<[u8]>::to_vec);
        first(rest).is_some_and(|it| !it.contains(&b'*'))
            && self.remotes().all(|users| first(users) != first(rest))
    }

    fn is_redirected_by(&self, added: &Setting) -> bool {
        let (name, value) = (subsection(added), &added.value[..]);
        if self.settings.contains(added) {
            return false;
        }
        match (&*added.section, &*added.key) {
            // Git looks a URL up among the remotes' names first.
            ("remote", _) if name.contains(&b':') || matches!(name, [] | [b'.' | b'/', ..]) => true,
            // The host's next fetch would otherwise move the user's own refs.
            ("remote", "fetch") => memchr::memchr(b':', value)
                .is_some_and(|at| !self.may_fetch_to(name, &value[at + 1..])),
            ("branch", key @ ("remote" | "pushremote" | "merge")) if (self.had_branch)(name) => {
                let has_upstream = self.settings.iter().any(|setting| {
                    (&*setting.section, subsection(setting), &*setting.key)
                        == ("branch", name, "remote")
                });
                let is_known = key == "merge"
                    || value == b"."
                    || self.has_remote(value)
                    || self.remotes().next().is_none();
                has_upstream || !is_known
            }
            _ => false,
        }
    }

    /// Git removes a branch's `merge` whenever it sets it again, and the rest once the branch is gone.
    fn depends_on(&self, removed: &Setting) -> bool {
        removed.section == "branch"
            && ["remote", "pushremote"].contains(&&*removed.key)
            && self.settings.contains(removed)
            && (self.has_branch)(subsection(removed))
    }
}

/// The first setting that differs among those that matter. So does their order, since the last wins.
fn first_change<'a>(
    old: &'a [Setting],
    new: &'a [Setting],
    matters: impl Fn(&Setting) -> bool,
) -> Option<&'a Setting> {
    let (mut before, mut after) =
        (old.iter().filter(|it| matters(it)), new.iter().filter(|it| matters(it)));
    loop {
        match (before.next(), after.next()) {
            (None, None) => return None,
            (was, is) if was == is => {}
            (was, is) => return is.filter(|is| !old.contains(is)).or(was).or(is),
        }
    }
}

fn subsection(setting: &Setting) -> &[u8] {
    setting.subsection.as_deref().unwrap_or_default()
}

/// A subsection can hold a credential or a control character, so it is left out.
fn name(Setting { section, subsection, key, .. }: &Setting) -> String {
    format!("{section}.{}{key}", if subsection.is_some() { "*." } else { "" })
}

#[cfg(test)]
#[test]
fn config_takes_inert_changes_that_redirect_nothing() {
    let parse = |text: &str| crate::git::config::parse(text.as_bytes()).unwrap();
    let (origin, main) = ("[remote \"origin\"]url=a\n", "[branch \"main\"]remote=origin\n");
    let old = format!("[core]pager=less\npager=more\n{origin}{main}");
    let settings = parse(&old);
    let exists = |name: &[u8]| name == b"main" || name == b"local";
    let users = Users { settings: &settings, had_branch: &exists, has_branch: &exists };
    let plus = |more: &str| format!("{old}{more}");
    for (new, refused) in [
        (plus("[user]name=x"), None),
        (plus("[remote \"up\"]url=b\nfetch=+refs/heads/*:refs/remotes/up/*"), None),
        (plus("[branch \"new\"]remote=up\nmerge=x"), None),
        (plus("[branch \"local\"]remote=origin\nmerge=x"), None),
        (plus("[branch \"local\"]remote=up"), Some("branch.*.remote")),
        (plus("[branch \"main\"]pushRemote=origin"), Some("branch.*.pushremote")),
        (plus("[branch.main]merge=x"), Some("branch.*.merge")),
        (plus("[remote \"origin\"]pushurl=b"), Some("remote.*.pushurl")),
        (plus("[remote \"up\"]fetch=+refs/*:refs/*"), Some("remote.*.fetch")),
        (plus("[remote \"up\"]fetch=a:refs/remotes/origin/a"), Some("remote.*.fetch")),
        (plus("[remote \"*\"]fetch=a/*:refs/remotes/*/a"), Some("remote.*.fetch")),
        (plus("[remote \"h.test:r\"]url=b"), Some("remote.*.url")),
        (plus("[remote \"up\"]url=ext::x"), Some("remote.*.url")),
        (plus("[core]fsmonitor=x"), Some("core.fsmonitor")),
        (plus("[core]bare=false"), None),
        (plus("[core]bare=true"), Some("core.bare")),
        (plus("[include]path=x"), Some("include.path")),
        (plus("[http]proxy=x"), Some("http.proxy")),
        (old.replace(origin, ""), Some("remote.*.url")),
        (old.replace(main, ""), Some("branch.*.remote")),
        (old.replace("less\npager=more", "more\npager=less"), Some("core.pager")),
    ] {
        let is_inert = |setting: &Setting| super::is_inert_setting(setting, |_| false);
        let found = objection(&settings, &parse(&new), Some(&users), is_inert);
        assert_eq!(found.as_deref().and_then(|it| it.split(' ').next()), refused, "{new}");
    }
}
