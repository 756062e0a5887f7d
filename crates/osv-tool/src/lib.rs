#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod advisory;
mod api;
mod database;
mod ecosystem;
mod error;
mod go;
mod id;
mod lookup;
mod mcp;
mod merge;
mod package;
mod ranges;
mod record;
mod report;
mod scope;
mod show;
mod text;
mod version;

pub use advisory::{Advisory, AffectedPackage};
pub use api::{Api, ApiBuilder, BaseUrlError};
pub use database::{Database, DatabaseError, IndexState};
pub use ecosystem::Ecosystem;
pub use error::{Gap, GetError, InvalidInput, Refusal};
pub use id::Id;
pub use lookup::Osv;
pub use mcp::Server;
pub use report::{Finding, Notice, Report, Severity, Status};
pub use scope::{Caveat, Scope, ScopeBuilder, ScopeError};
