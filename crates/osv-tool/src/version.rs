//! Exact versions, and their order where it is known.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::Ecosystem;

const MAX_VERSION_BYTES: usize = 128;

/// One exact version, which OSV can parse too.
#[derive(Clone, Debug)]
pub(crate) struct Version {
    /// As OSV spells it.
    pub text: String,
    /// `None` in ecosystems whose order only the service knows.
    pub rank: Option<Rank>,
}

/// A place in one ordering. Only ranks made by the same [`Order`] are compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// What `"introduced": "0"` means: below every pre-release too.
    Lowest,
    SemVer(semver::Version),
    Pep440(pep440_rs::Version),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    SemVer,
    Pep440,
}

impl Version {
    /// `None` for a range, a tag or anything else that OSV would answer with a misleading empty list.
    pub fn exact(ecosystem: Ecosystem, text: &str) -> Option<Self> {
        if text.len() > MAX_VERSION_BYTES || !text.bytes().all(|b| b.is_ascii_graphic()) {
            return None;
        }
        let bare = text.strip_prefix('v').unwrap_or(text);
        let strict_semver = |text: &str| {
            semver::Version::parse(text).ok()?;
            Some(Self {
                text: text.to_owned(),
                rank: Order::of(ecosystem).and_then(|o| o.rank(text)),
            })
        };
        let shaped = |shape: &Regex, text: &str| {
            shape.is_match(text).then(|| Self { text: text.to_owned(), rank: None })
        };
        match ecosystem {
            Ecosystem::CratesIo | Ecosystem::Npm | Ecosystem::Hex | Ecosystem::Pub => {
                strict_semver(bare)
            }
            Ecosystem::Go => strict_semver(text.strip_prefix("go").unwrap_or(bare)),
            Ecosystem::PyPi => {
                // A local label (`+cpu`, `+acme`) marks a rebuild of the public release. It has that release's
                // flaws, and the label may be private.
                let public = text.parse::<pep440_rs::Version>().ok()?.without_local();
                Some(Self { text: public.to_string(), rank: Some(Rank::Pep440(public)) })
            }
            _ if text.split(['.', '-']).any(|part| part.eq_ignore_ascii_case("x")) => None,
            Ecosystem::Maven => shaped(&MAVEN, text),
            Ecosystem::NuGet => shaped(&NUGET, bare),
            Ecosystem::RubyGems => shaped(&RUBYGEMS, bare),
            Ecosystem::Packagist => shaped(&PACKAGIST, text),
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.text == other.text || (self.rank.is_some() && self.rank == other.rank)
    }
}

impl Rank {
    /// A question loses its local label, so a record's label must not put a version out of its reach.
    pub fn without_local(self) -> Self {
        match self {
            Self::Pep440(version) => Self::Pep440(version.without_local()),
            other => other,
        }
    }
}

impl Order {
    pub fn of(ecosystem: Ecosystem) -> Option<Self> {
        match ecosystem {
            Ecosystem::CratesIo | Ecosystem::Npm | Ecosystem::Go => Some(Self::SemVer),
            Ecosystem::PyPi => Some(Self::Pep440),
            _ => None,
        }
    }

    /// Ranks a version as records write them, where `v1.2` stands for `1.2.0`. Build labels have no rank.
    pub fn rank(self, text: &str) -> Option<Rank> {
        if text.len() > MAX_VERSION_BYTES || !text.bytes().all(|b| b.is_ascii_graphic()) {
            return None;
        }
        match self {
            Self::Pep440 => text.parse().ok().map(Rank::Pep440),
            Self::SemVer => {
                let text = text.strip_prefix('v').unwrap_or(text);
                let (core, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
                let mut version = match core.matches('.').count() {
                    0 => semver::Version::parse(&format!("{core}.0.0{rest}")),
                    1 => semver::Version::parse(&format!("{core}.0{rest}")),
                    _ => semver::Version::parse(text),
                }
                .ok()?;
                version.build = semver::BuildMetadata::EMPTY;
                Some(Rank::SemVer(version))
            }
        }
    }
}

fn shape(pattern: &str) -> Regex {
    Regex::new(&format!("(?i)^(?:{pattern})$")).expect("the patterns below are valid")
}

static MAVEN: LazyLock<Regex> = LazyLock::new(|| shape(r"[a-z]?\d\w*([.+-]\w+)*"));
static NUGET: LazyLock<Regex> =
    LazyLock::new(|| shape(r"\d+(\.\d+){1,3}(-[a-z\d-]+(\.[a-z\d-]+)*)?(\+[a-z\d.-]+)?"));
static RUBYGEMS: LazyLock<Regex> = LazyLock::new(|| shape(r"\d+(\.[a-z\d]+)*"));
static PACKAGIST: LazyLock<Regex> =
    LazyLock::new(|| shape(r"v?\d+(\.\d+){1,3}(-?(alpha|beta|rc|patch|pl|a|b|p)\.?\d*)?"));
