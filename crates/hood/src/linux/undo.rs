//! Checkpoints, a live diff and rollback.

use std::io;
use std::sync::Arc;

use fumehood_sandbox::{Access, Brokering, Gap, Spec};
use fumehood_workspace::undo::{self, Change, Recorder, Rollback, Store};
use serde_json::json;

use super::preset::Places;
use crate::hood::blocking;
use crate::{Error, Hood, Policy};

/// A diff is held in the caller's memory, outside the sandbox's limits.
const MAX_DIFF_BYTES: usize = 32 << 20;

/// A hood's recorder, if it has one.
pub(crate) struct Undo(Option<Arc<Recorder>>);

impl Hood {
    /// Names the files as they are now, for [`Self::changes`], [`Self::diff`] and [`Self::roll_back`].
    /// Commands may be running. A name that is used again moves. All four need [`Policy::undo`].
    ///
    /// ```
    /// use fumehood_hood::undo::{Action, START};
    ///
    /// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
    /// hood.files().write("plan", "one\n").await?;
    /// hood.checkpoint("planned").await?;
    /// hood.command("sh").args(["-c", "echo two >> plan"]).status().await?;
    /// assert_eq!(hood.changes(START).await?[0].action, Action::Added);
    /// assert!(hood.diff("planned").await?.ends_with(" one\n+two\n"));
    ///
    /// let rollback = hood.roll_back("planned").await?;
    /// assert_eq!(rollback.undone[0].to_string(), "modified plan");
    /// assert_eq!(hood.files().read_to_string("plan").await?, "one\n");
    /// # Ok(()) }
    /// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
    /// ```
    pub async fn checkpoint(&self, name: &str) -> Result<(), undo::Error> {
        let (recorder, owned) = (self.shared.undo.recorder()?, name.to_owned());
        blocking(move || recorder.checkpoint(&owned)).await?;
        self.shared.journal.audit(|| json!({"event": "checkpoint", "name": name}));
        Ok(())
    }

    /// What commands and file tools have changed since a checkpoint, such as [`undo::START`].
    pub async fn changes(&self, since: &str) -> Result<Vec<Change>, undo::Error> {
        let (recorder, since) = (self.shared.undo.recorder()?, since.to_owned());
        blocking(move || recorder.with_run(|run| run.changes(&since))).await
    }

    /// The same as a unified diff, without git's own files. It is redacted and safe for a terminal,
    /// and shows nothing of a file that is hidden from commands. One over 32 MiB is
    /// [`undo::Error::LongDiff`].
    pub async fn diff(&self, since: &str) -> Result<String, undo::Error> {
        let (recorder, since) = (self.shared.undo.recorder()?, since.to_owned());
        let redactor = self.shared.redactor.clone();
        blocking(move || {
            let redact = |text: &[u8]| redactor.redact_bytes(text).into_owned();
            // Pages that are never written cost nothing.
            let mut room = io::Cursor::new(vec![0; MAX_DIFF_BYTES].into_boxed_slice());
            match recorder.with_run(|run| run.write_diff(&since, redact, &mut room)) {
                Err(undo::Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::WriteZero => {
                    return Err(undo::Error::LongDiff);
                }
                written => written?,
            }
            let diff = &room.get_ref()[..room.position() as usize];
            // Names can hold a secret too.
            Ok(redactor.redact(&String::from_utf8_lossy(diff)).into_owned())
        })
        .await
    }

    /// Kills every [job](Self::jobs), and puts back what has changed since a checkpoint. The hood goes
    /// on, and every checkpoint stays, so it can roll forward again.
    ///
    /// # Security
    ///
    /// It follows no symlink, leaves whatever something else has changed since, and first keeps what
    /// it overwrites: see [`Rollback`].
    pub async fn roll_back(&self, to: &str) -> Result<Rollback, undo::Error> {
        // A wrong name must not cost the jobs.
        self.changes(to).await?;
        for job in self.jobs() {
            let stopping = |cause| undo::Error::Io {
                doing: "stop a job in",
                path: self.current_dir().into(),
                cause,
            };
            job.kill().await.map_err(stopping)?;
        }
        let (recorder, name) = (self.shared.undo.recorder()?, to.to_owned());
        let rollback = blocking(move || {
            recorder.close_all()?;
            recorder.with_run(|run| run.roll_back(&name, &[]))
        });
        let rollback = rollback.await?;
        let (undone, left) = (rollback.undone.len(), rollback.left.len());
        self.shared
            .journal
            .audit(|| json!({"event": "rolled_back", "to": to, "undone": undone, "left": left}));
        Ok(rollback)
    }
}

impl Undo {
    /// Wraps the spec's guard in a recorder, if the policy wants one.
    pub(super) fn begin(
        policy: &Policy,
        places: &Places,
        run: &str,
        spec: &mut Spec,
        gaps: &mut Vec<Gap>,
    ) -> Result<Self, Error> {
        let by_default = policy.context.undo_by_default && policy.stage.is_none();
        let Some(workspace) =
            places.workspace().filter(|_| policy.files.undo.unwrap_or(by_default))
        else {
            return Ok(Self(None));
        };
        let limit = policy.files.undo_limit.map_or(Store::RUN_BYTES, Into::into);
        let begun = match spec.brokering() {
            Brokering::Unavailable(why) => {
                Err(format!("there is no broker to see them, since {why}"))
            }
            _ => Store::of(&places.caller)
                .begin(workspace, run, limit)
                .map_err(|error| error.to_string()),
        };
        match begun {
            Ok(run) => {
                let kept = spec.rules().iter().filter_map(|rule| match &rule.access {
                    Access::Mapped(from) => from.canonicalize().ok(),
                    _ => None,
                });
                let kept = kept.filter(|tree| !workspace.starts_with(tree)).collect();
                let recorder = Arc::new(Recorder::new(run, spec.current_guard()).except(kept));
                *spec = std::mem::take(spec).guard(recorder.clone());
                Ok(Self(Some(recorder)))
            }
            Err(cause) if policy.files.undo.is_some() => Err(Error::NoUndo(cause)),
            Err(cause) => {
                gaps.push(Gap::new("no-undo", Error::NoUndo(cause).to_string()));
                Ok(Self(None))
            }
        }
    }

    /// Call it when the sandbox has ended. Whoever opens the run later does the same, less exactly.
    pub fn end(&self) {
        if let Some(recorder) = &self.0 {
            let _ = recorder.close_all();
        }
    }

    fn recorder(&self) -> Result<Arc<Recorder>, undo::Error> {
        self.0.clone().ok_or(undo::Error::NotRecorded)
    }
}
