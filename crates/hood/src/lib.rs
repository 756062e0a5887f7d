#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
// Where no hood can start, nothing reads most of a policy.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod builder;
mod child;
mod command;
mod edit;
mod error;
mod events;
mod explain;
mod files;
mod hood;
mod jobs;
#[cfg(target_os = "linux")]
mod linux;
mod live;
mod policy;
mod subscription;
mod terminal;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use builder::HoodBuilder;
pub use child::{Child, ChildOutput};
pub use command::Command;
pub use edit::EditError;
pub use error::Error;
pub use events::{Event, Events};
pub use files::{FileError, Files, Listed};
pub use fumehood_sandbox::{Backend, Intent, Outcome, Output, SpawnError, Stdio};
pub use hood::{Fetched, Hood};
pub use jobs::Job;
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "linux")]
pub use linux::{CacheStore, EndingSignals, KeptCaches, UserDirectories};
pub use policy::{Bytes, Policy, PolicyError, Preset, Published, Time, Upstream, dotenv};
pub use subscription::Subscription;
pub use terminal::Terminal;
#[cfg(not(target_os = "linux"))]
use unsupported as os;

/// What [`Hood::changes`] and [`Hood::roll_back`] give, and the store that `fumehood undo` reads.
///
/// ```
/// use fumehood_hood::undo::{Action, Change, Error, Obstacle, Rollback, Run, START, Store};
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// hood.command("sh").args(["-c", "echo agent | tee first second"]).output().await?;
/// let changes: Vec<Change> = hood.changes(START).await?;
/// assert_eq!((changes.len(), changes[0].action), (2, Action::Added));
///
/// std::fs::write("second", "the user's own")?;
/// let rollback: Rollback = hood.roll_back(START).await?;
/// assert_eq!(rollback.undone[0].path.to_str(), Some("first"));
/// assert_eq!(rollback.left[0].obstacle, Some(Obstacle::ChangedSince));
/// assert!(matches!(hood.roll_back("unknown").await, Err(Error::NoCheckpoint { .. })));
///
/// // Another process can look at the run now, and roll it back once the hood is gone.
/// let run: Run = Store::current().open(hood.current_dir(), hood.id())?;
/// assert!(run.is_in_use());
/// assert_eq!(run.checkpoints(), [START, "before-undo-1"]);
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[cfg(target_os = "linux")]
pub mod undo {
    pub use fumehood_workspace::undo::{
        Action, Change, Error, Obstacle, Rollback, Run, START, Store,
    };

    /// The reason in the denial of a change that could not be kept.
    pub const REFUSAL: &str = fumehood_workspace::undo::Recorder::BECAUSE;
}
