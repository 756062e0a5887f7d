//! The Docker backend. The init is the container's entry point, so all works as it does natively.
//! Where its socket cannot reach the caller, the caller can ask for a container for each command.

mod caller;
mod engine;
mod failure;
mod layout;
mod owners;
mod per_command;
mod report;
mod settings;
mod streams;
mod subreaper;
mod supervised;
mod user;

use std::ffi::OsString;
use std::sync::Arc;

use self::engine::Engine;
use self::layout::Layout;
use self::user::User;
use super::confinement::Started;
use crate::error::{PlanError, StartError};
use crate::event::Reporter;
use crate::plan::Plan;

pub(super) fn start(plan: &Plan, report: Reporter) -> Result<Started, StartError> {
    let container = plan.container.as_ref().ok_or(PlanError::NoImage)?;
    let engine = Arc::new(Engine::connect(container)?);
    let image = engine.check(container).map_err(|failure| engine.explain(failure))?;
    let user = User::current();
    let layout = Layout::make(plan, user).map_err(StartError::during("lay out its files"))?;
    let (confinement, mut enforcement) = if container.danger_container_per_command {
        per_command::start(plan, container, user, engine, layout, report)?
    } else {
        supervised::start(plan, container, user, &engine, layout, report)?
    };
    enforcement.gaps.extend(report::volumes(&image));

    let mut env = plan.env.clone();
    for (name, value) in image.env.iter().flatten().filter_map(|pair| pair.split_once('=')) {
        let name = OsString::from(name);
        let is_the_callers = env.contains_key(&name) && !plan.default_variables.contains(&name);
        if !name.is_empty() && !is_the_callers {
            env.insert(name, value.into());
        }
    }
    Ok(Started {
        confinement,
        enforcement,
        env,
        current_dir: plan.current_dir.clone(),
        stand_ins: Default::default(),
    })
}
