//! Finds the installed plugins. Nothing is cached, so a change by another process holds at once.

use std::fmt;

use anyhow::{Result, anyhow};
use fumehood::contain::{FileId, Kind, RelPath, Root};
use serde::Serialize;

use super::{DirName, Manifest, Settings, Store};

/// A plugin with a valid manifest, as it was when it was read.
#[derive(Clone)]
pub struct Plugin {
    pub dir_name: DirName,
    pub manifest: Manifest,
    pub settings: Settings,
    /// Tells it from one that is later installed in its place.
    id: FileId,
}

#[derive(Default)]
pub struct Scan {
    pub plugins: Vec<Plugin>,
    pub unusable: Vec<Unusable>,
}

/// A directory that holds no valid plugin. The error names no path outside it.
#[derive(Debug, Serialize)]
pub struct Unusable {
    #[serde(rename = "folder")]
    dir_name: String,
    error: String,
}

#[derive(Debug)]
pub enum NotUsable {
    Missing,
    Broken(Unusable),
}

impl Store {
    pub fn scan(&self) -> Result<Scan> {
        let (mut scan, mut loaded) = (Scan::default(), Vec::new());
        for entry in self.plugins.list(&RelPath::root())? {
            let name = entry.name.to_string();
            match name.parse().and_then(|dir_name| self.load(dir_name)) {
                Ok(plugin) => loaded.push(plugin),
                // Such as the notes that file managers leave.
                Err(_) if entry.kind == Kind::File => {}
                Err(error) => scan.unusable.push(Unusable::new(&name, &error)),
            }
        }
        // Of several with one name, the one that `install` made keeps it.
        loaded.sort_by_key(|plugin| plugin.dir_name != plugin.manifest.name.dir_name());
        for plugin in loaded {
            let name = &plugin.manifest.name;
            if scan.plugins.iter().any(|first| first.manifest.name == *name) {
                let error = anyhow!("another plugin has the name {name}");
                scan.unusable.push(Unusable::new(plugin.dir_name.as_str(), &error));
            } else {
                scan.plugins.push(plugin);
            }
        }
        scan.plugins.sort_by_key(|plugin| plugin.manifest.name.as_str().to_ascii_lowercase());
        Ok(scan)
    }

    pub fn find(&self, name: &str) -> Result<Plugin, NotUsable> {
        let dir_name: DirName = name.parse().map_err(|_| NotUsable::Missing)?;
        let is_wanted = |plugin: &Plugin| plugin.manifest.name.as_str() == name;
        if let Some(plugin) = self.load(dir_name).ok().filter(is_wanted) {
            return Ok(plugin);
        }
        let scan = self.scan().map_err(|error| NotUsable::Broken(Unusable::new(name, &error)))?;
        scan.plugins.into_iter().find(is_wanted).ok_or_else(|| {
            let broken = scan.unusable.into_iter().find(|unusable| unusable.dir_name == name);
            broken.map_or(NotUsable::Missing, NotUsable::Broken)
        })
    }

    /// The very installation that a [`Plugin::pass_scope`] was made for.
    pub fn find_by_pass_scope(&self, scope: &str) -> Result<Plugin, NotUsable> {
        let plugin = self.find(scope.split('/').next().unwrap_or_default())?;
        if plugin.pass_scope() == scope { Ok(plugin) } else { Err(NotUsable::Missing) }
    }

    /// The directory of the plugin with this name, or else the unusable directory with it.
    pub fn dir_name_of(&self, name: &str) -> Result<DirName, NotUsable> {
        match self.find(name) {
            Ok(plugin) => Ok(plugin.dir_name),
            Err(NotUsable::Broken(_)) => name.parse().map_err(|_| NotUsable::Missing),
            Err(missing) => Err(missing),
        }
    }

    /// The same installation as it is now, unless it is gone or broken.
    pub fn reload(&self, plugin: &Plugin) -> Option<Plugin> {
        self.load(plugin.dir_name.clone()).ok().filter(|current| current.id == plugin.id)
    }

    pub fn files(&self, dir_name: &DirName) -> Result<Root> {
        Ok(self.plugins.open_dir(&dir_name.path())?)
    }

    fn load(&self, dir_name: DirName) -> Result<Plugin> {
        Ok(Plugin {
            id: self.plugins.metadata(&dir_name.path())?.id,
            manifest: Manifest::read(&self.files(&dir_name)?)?,
            settings: self.read_settings(&dir_name)?,
            dir_name,
        })
    }
}

impl Plugin {
    pub fn wants_server(&self) -> bool {
        self.settings.enabled && self.manifest.server.is_some()
    }

    /// What a frame's pass is for. A plugin that later takes the name has another.
    pub fn pass_scope(&self) -> String {
        format!("{}/{}", self.manifest.name, self.id.inode)
    }

    /// Whether a server that was started for one is right for the other.
    pub fn runs_like(&self, other: &Self) -> bool {
        (self.id, &self.manifest, self.settings.enabled)
            == (other.id, &other.manifest, other.settings.enabled)
            && self.settings.grants_like(&other.settings)
    }
}

impl Unusable {
    fn new(dir_name: &str, error: &anyhow::Error) -> Self {
        Self { dir_name: dir_name.into(), error: format!("{error:#}") }
    }
}

impl fmt::Display for Unusable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} cannot be used: {}", self.dir_name, self.error)
    }
}

impl fmt::Display for NotUsable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => formatter.write_str("no plugin has that name"),
            Self::Broken(unusable) => unusable.fmt(formatter),
        }
    }
}

impl std::error::Error for NotUsable {}
