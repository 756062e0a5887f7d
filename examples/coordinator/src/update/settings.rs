//! `update.json` and `update.log`, beside the store.

use std::fs::File;
use std::time::Duration;

use fumehood::contain::{Existing, RelPath, Root};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::store::location;

const FILE: &str = "update.json";
const LOG: &str = "update.log";
const VERSION: u64 = 1;
const MAX_BYTES: u64 = 64 << 10;
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub source: Option<Source>,
    pub pin: Option<String>,
    pub auto: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub registry: String,
    pub package: String,
}

impl Settings {
    pub fn read() -> Result<Self> {
        let text = match directory()?.read_to_string(&RelPath::new(FILE)?, MAX_BYTES) {
            Err(error) if error.is_not_found() => return Ok(Self::default()),
            text => text?,
        };
        let damaged = |cause| Error::Data(format!("{FILE} is damaged ({cause}); delete it"));
        let stored: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(damaged)?;
        if stored["version"] != VERSION {
            return Err(Error::Data(format!(
                "this program reads only version {VERSION} of {FILE}"
            )));
        }
        Self::deserialize(stored).map_err(damaged)
    }

    pub fn write(&self) -> Result<()> {
        let mut stored = json!(self);
        stored["version"] = VERSION.into();
        Ok(directory()?.write(&RelPath::new(FILE)?, format!("{stored:#}\n"), Existing::Replace)?)
    }
}

/// An empty log for an automatic update, unless the last one began less than a day ago.
pub fn begin_daily_log() -> Result<Option<File>> {
    let path = location::directory()?.join(LOG);
    let age = path.metadata().and_then(|log| log.modified()).ok().and_then(|at| at.elapsed().ok());
    if age.is_some_and(|age| age < DAY) {
        return Ok(None);
    }
    directory()?.private_file(&RelPath::new(LOG)?)?;
    Ok(Some(File::create(path)?))
}

fn directory() -> Result<Root> {
    let directory = location::directory()?;
    // It names a program to run, so no checkout may supply it.
    if location::repository_of(&directory).is_some() {
        let why =
            "the store's directory is inside a repository; set COORDINATOR_HOME to one outside";
        return Err(Error::Data(why.into()));
    }
    Ok(Root::private(directory)?)
}
