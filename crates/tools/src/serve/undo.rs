//! `undo.*`: checkpoints, changes and rollback.

use fumehood_hood::Hood;
use fumehood_hood::undo::{Action, Change, Error, Obstacle, START};
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::{Code, Failure};
use super::{Result, parse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    checkpoint: Option<String>,
}

pub(super) async fn call(hood: &Hood, method: &str, params: Value) -> Result {
    let Named { checkpoint } = parse(params)?;
    let name = checkpoint.as_deref().unwrap_or(START);
    let list = |changes: &[Change]| changes.iter().map(|it| describe(hood, it)).collect::<Value>();
    Ok(match method {
        "undo.checkpoint" => hood.checkpoint(name).await.map(|()| json!({}))?,
        "undo.changes" => json!({ "changes": list(&hood.changes(name).await?) }),
        "undo.diff" => json!({ "text": hood.diff(name).await? }),
        "undo.roll_back" => {
            let done = hood.roll_back(name).await?;
            json!({ "undone": list(&done.undone), "left": list(&done.left), "saved_as": done.saved_as })
        }
        _ => return Err(Failure::no_method(method)),
    })
}

fn describe(hood: &Hood, change: &Change) -> Value {
    let action = match change.action {
        Action::Added => "added",
        Action::Removed => "removed",
        _ => "modified",
    };
    let obstacle = change.obstacle.map(|obstacle| match obstacle {
        Obstacle::ChangedSince => "changed_since",
        Obstacle::HoldsOthers => "holds_others",
        Obstacle::GitMayNeedIt => "git_may_need_it",
        _ => "other",
    });
    let path = change.path.to_string_lossy();
    let path = hood.redactor().redact(&path);
    json!({ "path": path, "action": action, "is_directory": change.is_directory, "obstacle": obstacle })
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NotRecorded => Self::invalid("this session keeps no changes; open it with undo"),
            Error::NoCheckpoint { .. } | Error::CheckpointName => Self::invalid(error),
            Error::Full(_) | Error::LongDiff => Self::new(Code::Limit, error),
            _ => Self::failed(error),
        }
    }
}
