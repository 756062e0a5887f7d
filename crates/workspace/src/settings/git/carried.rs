//! Which of the user's own git settings the sandbox gets.

use std::path::Path;

use super::user;
use crate::git::config::{Config, Setting};
use crate::settings::carry::{Carried, Carrier};
use crate::settings::filter::{Filter, KeyLists};

/// Programs that these name run inside, where one that is missing makes git fail.
const KEYS: KeyLists = KeyLists {
    carried: "add.* advice.* alias.* am.* apply.* author.* blame.* branch.* checkout.* clean.* clone.* color.* \
        column.* commit.* committer.* core.* delta.* diff.* difftool.* diff-so-fancy.* feature.* fetch.* \
        filter.* format.* fsck.* gc.* gpg.* grep.* help.* hook.* i18n.* index.* init.* interactive.* lfs.* log.* \
        mailmap.* merge.* mergetool.* notes.* pack.* pager.* pretty.* protocol.* pull.* push.* rebase.* \
        receive.* remote.* repack.* rerere.* reset.* revert.* safe.* sequence.* ssh.* stash.* status.* \
        submodule.* tag.* trailer.* transfer.* url.* user.* versionsort.* worktree.* !secrets.patterns secrets.* \
        http.*version http.*post-buffer http.*low-speed-* http.*follow-redirects http.*ssl-verify",
    free: "",
    // The contents of the global ignore file are carried apart.
    ignored: "credential.* core.askpass core.fsmonitor core.excludesfile *proxy http.*proxy-* http.*cookie* \
        maintenance.* scalar.* sendemail.* imap.* gui.* gitk.* guitool.* web.* browser.* man.* instaweb.* \
        github.* gitlab.* hub.* ghq.* magit.* trace2.* http.*ssl-ca*",
};
/// These name a file or directory that git reads or runs.
const FILES: &str = "core.hookspath core.attributesfile commit.template init.templatedir \
    blame.ignorerevsfile diff.orderfile mailmap.file gpg.ssh.allowedsignersfile gpg.ssh.revocationfile";
/// Whatever they hold is written into every commit, so they need no search for keys.
const IDENTITY: &str = "user.name user.email";

impl Carrier<'_> {
    /// Also grants the files that they name.
    pub(super) fn git_settings(&self, config: &Config, carried: &mut Carried) -> Vec<Setting> {
        let mut filter = Filter::new(self.keys, &KEYS);
        let mut settings = Vec::new();
        let attributes = user::global_file(self.caller, config, "attributesfile", "attributes");
        let attributes =
            attributes.is_file().then(|| Setting::new("core", None, "attributesfile", attributes));
        for setting in attributes.iter().chain(&config.settings) {
            let Some(mut setting) = self.without_credentials(setting, &mut filter) else {
                continue;
            };
            let path = setting.path(&self.caller.home);
            if path.is_absolute() && filter.lists(FILES, &name(&setting)) {
                if !self.add_git_file(&path, carried) {
                    continue;
                }
                // With no mounts, `~` is another directory inside.
                setting.value = path.into_os_string().into_encoded_bytes();
            }
            settings.push(setting);
        }
        carried.leave_out("git's config".into(), filter.left_out);
        self.add_signing(config, &mut settings, carried);
        settings
    }

    fn add_git_file(&self, path: &Path, carried: &mut Carried) -> bool {
        // `/dev/null` switches hooks off.
        path.starts_with("/dev") || self.add_without_keys(path, carried)
    }

    fn without_credentials(&self, setting: &Setting, filter: &mut Filter<'_>) -> Option<Setting> {
        let mut setting = setting.clone();
        if filter.lists(IDENTITY, &name(&setting)) {
            return Some(setting);
        }
        // `url.https://TOKEN@host/.insteadOf` is a common way to give git a token.
        if let Some(subsection) = &setting.subsection
            && let Some(shown) = self.keys.plain(&String::from_utf8_lossy(subsection))
        {
            if setting.section == "url" && shown.as_bytes() != subsection {
                setting.subsection = Some(shown.into());
                setting.value = self.keys.plain(&String::from_utf8_lossy(&setting.value))?.into();
                return Some(setting);
            }
            setting.subsection = Some(shown.into());
        }
        let value = String::from_utf8_lossy(&setting.value).into_owned();
        let shown = filter.value(&name(&setting), &value)?;
        if shown != value {
            setting.value = shown.into();
        }
        Some(setting)
    }
}

fn name(Setting { section, subsection, key, .. }: &Setting) -> String {
    match subsection {
        Some(subsection) => format!("{section}.{}.{key}", String::from_utf8_lossy(subsection)),
        None => format!("{section}.{key}"),
    }
}
