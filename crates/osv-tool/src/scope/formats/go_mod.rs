//! `go.mod`. A module's path does not show whether its repository is public.

use std::collections::HashMap;

use crate::Ecosystem;
use crate::scope::origin::{MAX_PACKAGES, Origin, Pins, Registries, TOO_MANY_PACKAGES};
use crate::version::{Order, Version};

/// A module's path and, unless it is a directory or stands for every version, its version.
type Module<'a> = (&'a str, Option<&'a str>);

#[derive(Default)]
struct GoMod<'a> {
    module: Option<&'a str>,
    required: Vec<(&'a str, &'a str)>,
    replaced: HashMap<Module<'a>, Module<'a>>,
    /// The oldest release that can build the module.
    go: Option<&'a str>,
    toolchain: Option<&'a str>,
}

pub(super) fn read(text: &str, _: &mut Registries<'_>) -> Result<Pins, String> {
    let file = GoMod::parse(text)?;
    let mut pins = Pins::default();
    pins.add(file.module.ok_or("it has no `module` line")?, "", Origin::Local);
    for &(path, version) in &file.required {
        let replacement =
            file.replaced.get(&(path, Some(version))).or(file.replaced.get(&(path, None)));
        match replacement.copied().unwrap_or((path, Some(version))) {
            (used, Some(version)) => {
                let has_host = used.split('/').next().is_some_and(|host| host.contains('.'));
                pins.add(
                    used,
                    version,
                    if has_host { Origin::Unproven } else { Origin::Elsewhere },
                );
            }
            (_, None) => pins.add(path, "", Origin::Local),
        }
    }
    if let Some(release) = file.release() {
        pins.add("stdlib", &release, Origin::Public);
        pins.add("toolchain", &release, Origin::Public);
    }
    Ok(pins)
}

/// Go's name for a version, as SemVer. `1.21rc2` is `1.21.0-rc.2`, and a custom build's `-suffix` is dropped.
fn as_semver(name: &str) -> String {
    let name = name.strip_prefix("go").unwrap_or(name).split('-').next().unwrap_or("");
    for stage in ["rc", "beta"] {
        if let Some((language, number)) = name.split_once(stage) {
            return format!("{language}.0-{stage}.{number}");
        }
    }
    name.to_owned()
}

impl<'a> GoMod<'a> {
    /// The release that builds the module: the toolchain's, unless the `go` line needs a later one.
    fn release(&self) -> Option<String> {
        let versions = [self.go, self.toolchain].into_iter().flatten().map(as_semver);
        // `go 1.22` names a language version and no release. It comes before that version's release candidates.
        let latest = versions.max_by_key(|version| match version.matches('.').count() {
            1 => Order::SemVer.rank(&format!("{version}.0-0")),
            _ => Order::SemVer.rank(version),
        })?;
        Version::exact(Ecosystem::Go, &latest).map(|version| version.text)
    }

    fn parse(text: &'a str) -> Result<Self, String> {
        let mut file = Self::default();
        let mut block = None;
        for (index, line) in text.lines().enumerate() {
            let code = line.split("//").next().unwrap_or_default().trim();
            let understood = match (block, code.strip_suffix('(')) {
                _ if code.is_empty() => true,
                (Some(_), _) if code == ")" => block.take().is_some(),
                (Some(verb), _) => file.directive(verb, code),
                (None, Some(verb)) => block.replace(verb.trim()).is_none(),
                (None, None) => {
                    let (verb, rest) = code.split_once([' ', '\t', '(']).unwrap_or((code, ""));
                    rest.trim_matches([' ', '(']) == ")" || file.directive(verb, rest)
                }
            };
            if !understood {
                return Err(format!("line {}: the directive is malformed", index + 1));
            }
            if file.required.len() + file.replaced.len() > MAX_PACKAGES {
                return Err(TOO_MANY_PACKAGES.to_owned());
            }
        }
        match block {
            Some(_) => Err("a `(` is never closed".to_owned()),
            None => Ok(file),
        }
    }

    fn directive(&mut self, verb: &str, arguments: &'a str) -> bool {
        let understood = match verb {
            "module" => module(arguments).map(|(path, _)| self.module = Some(path)),
            "go" => module(arguments).map(|(version, _)| self.go = Some(version)),
            "toolchain" => module(arguments).map(|(name, _)| self.toolchain = Some(name)),
            "require" => module(arguments)
                .and_then(|(path, version)| Some((path, version?)))
                .map(|required| self.required.push(required)),
            "replace" => arguments
                .split_once("=>")
                .and_then(|(old, new)| module(old).zip(module(new)))
                .map(|replacement| self.replaced.extend([replacement])),
            // Go keeps gaining directives, and none of the others pins a module.
            _ => verb.bytes().all(|b| b.is_ascii_lowercase()).then_some(()),
        };
        understood.is_some()
    }
}

fn module(text: &str) -> Option<Module<'_>> {
    let text = text.trim();
    let (path, rest) = match text.strip_prefix(['"', '`']) {
        Some(quoted) => quoted.split_once(['"', '`'])?,
        None => text.split_once([' ', '\t']).unwrap_or((text, "")),
    };
    let mut words = rest.split_whitespace().map(|word| word.trim_matches(['"', '`']));
    let version = words.next();
    (!path.is_empty() && words.next().is_none()).then_some((path, version))
}
