//! The names of `linux`, for a platform with no sandbox. No hood starts there, so what only a running
//! one could reach is never called.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::{Context, Poll};

use fumehood_egress::HostPattern;
use fumehood_egress::proxy::{Proxy, ProxyError};
use fumehood_sandbox::{Intent, Outcome, SpawnError, Stdio, Terminal, Verdict};
use secrecy::SecretString;
use tokio::io::ReadBuf;

use crate::hood::Shared;
use crate::{Child, Command, Error, Event, Hood, HoodBuilder, Policy};

pub(crate) enum Guards {}

pub(crate) enum Connections {}

pub(crate) enum Masks {}

pub(crate) enum Live {}

pub(crate) enum ToolFiles {}

pub(crate) enum Master {}

pub(crate) enum Undo {}

pub(crate) fn start(_: HoodBuilder) -> Result<Hood, Error> {
    Err(Error::Unsupported)
}

pub(crate) fn explain(_: &Policy, _: Intent, _: &Path) -> Result<Verdict, Error> {
    Err(Error::Unsupported)
}

pub(crate) fn with_optional_paths(policy: Policy) -> Result<Policy, Error> {
    Ok(policy)
}

pub(crate) fn stands_alone(_: &Policy, _: &Path) -> bool {
    false
}

pub(crate) fn find_workspace(_: &Policy) -> Result<Option<PathBuf>, Error> {
    Err(Error::Unsupported)
}

pub(crate) async fn foreground(command: &Command) -> Result<Outcome, SpawnError> {
    match command.shared.guards {}
}

impl Masks {
    pub fn withhold(&self, _: &OsStr) -> OsString {
        match *self {}
    }

    pub fn add_key(
        &self,
        _: &Proxy,
        _: &str,
        _: SecretString,
        _: &[HostPattern],
    ) -> Result<String, Error> {
        match *self {}
    }

    pub fn rotate_key(&self, _: &Proxy, _: &str, _: SecretString) -> Result<(), Error> {
        match *self {}
    }
}

impl Live {
    pub fn allow(
        &self,
        _: &Hood,
        _: &HostPattern,
        _: impl FnOnce() -> Result<(), ProxyError>,
    ) -> Result<(), Error> {
        match *self {}
    }

    pub fn allow_read(&self, _: &Shared, _: &Path) -> Result<(), Error> {
        match *self {}
    }
}

impl Undo {
    pub fn end(&self) {
        match *self {}
    }
}

impl Master {
    pub fn new(_: Terminal) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn terminal(&self) -> &Arc<Terminal> {
        match *self {}
    }

    pub fn poll_read(&mut self, _: &mut Context<'_>, _: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match *self {}
    }

    pub fn poll_write(&mut self, _: &mut Context<'_>, _: &[u8]) -> Poll<io::Result<usize>> {
        match *self {}
    }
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
