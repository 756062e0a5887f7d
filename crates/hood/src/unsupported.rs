//! The names of `linux`, for a platform with no sandbox. No hood starts there, so what only a running
//! one could reach is never called.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use fumehood_redact::Redactor;
use fumehood_sandbox::{Intent, Outcome, SpawnError, Stdio, Verdict};

use crate::{Child, Command, Error, Event, Hood, HoodBuilder, Policy};

pub(crate) enum Guards {}

pub(crate) enum Connections {}

pub(crate) fn start(_: HoodBuilder) -> Result<Hood, Error> {
    Err(Error::Unsupported)
}

pub(crate) fn explain(_: &Policy, _: Intent, _: &Path) -> Result<Verdict, Error> {
    Err(Error::Unsupported)
}

pub(crate) fn with_optional_paths(policy: Policy) -> Result<Policy, Error> {
    Ok(policy)
}

pub(crate) fn find_workspace(_: &Policy) -> Result<Option<PathBuf>, Error> {
    Err(Error::Unsupported)
}

pub(crate) async fn foreground(command: &Command) -> Result<Outcome, SpawnError> {
    match command.shared.guards {}
}

pub(crate) fn withhold(_: &Redactor, _: &OsStr) -> OsString {
    unreachable!("there is no hood to have a command")
}

impl Command {
    pub(crate) fn start(&self, _: [Stdio; 3], _: bool) -> Result<Child, SpawnError> {
        match self.shared.guards {}
    }
}

impl Guards {
    pub fn before_command(&self) {
        match *self {}
    }

    pub fn finish(&self) -> Vec<Event> {
        match *self {}
    }

    pub fn quarantine_new_names(&self) -> Vec<Event> {
        match *self {}
    }

    pub fn would_quarantine(&self, _: &Path) -> Option<(PathBuf, &'static str)> {
        match *self {}
    }
}

impl Connections {
    pub async fn finish(&mut self) -> io::Result<()> {
        match *self {}
    }
}
