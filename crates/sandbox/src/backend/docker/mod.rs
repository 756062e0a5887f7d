//! The Docker backend. The init is the container's entry point, so all works as it does natively.
//! Where its socket cannot reach the caller, each command gets a container of its own instead.

mod caller;
mod engine;
mod layout;
#[path = "per_command.rs"]
mod one_shot;
mod owners;
mod report;
mod settings;
mod streams;
mod supervised;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

use bollard::models::ImageConfig;
use rustix::process::{getegid, geteuid};

use self::engine::{Engine, Failure};
use self::layout::Layout;
use crate::backend::Started;
use crate::{Plan, PlanError, StartError};

/// Who commands run as in place of root. Distroless images call it `nonroot`.
const STAND_IN_FOR_ROOT: u32 = 65532;

/// Who commands run as: the caller, unless that is root.
#[derive(Clone, Copy)]
struct User {
    uid: u32,
    gid: u32,
    stands_in_for_root: bool,
}

pub(crate) fn start(plan: &Plan) -> Result<Started, StartError> {
    let container = plan.container.as_ref().ok_or(PlanError::NoImage)?;
    let engine = Arc::new(Engine::connect(container)?);
    let user = User::current();
    let layout = Layout::make(plan, user)
        .map_err(|cause| StartError::Setup { step: "lay out its files".to_owned(), cause })?;
    let listener = layout.listen().map_err(StartError::during("make its control socket"))?;

    // Only the init runs so far, so nothing needs to wait for the checks.
    let checks = engine.begin_checks(container);
    let created = engine.create(settings::for_init(plan, container, user, &layout));
    let running = created.and_then(|created| created.start().map(|()| created));
    let image = checks.wait()?;

    let mut started = match running {
        Ok(running) => match supervised::accept(&listener, &running)? {
            Some(control) => supervised::start(plan, user, layout, running, control)?,
            None => one_shot::start(plan, container, user, engine, Some(layout))?,
        },
        // The daemon looks for the sources of binds on its own machine.
        Err(Failure::NoSource(source)) if layout.holds(&source) => {
            one_shot::start(plan, container, user, engine, None)?
        }
        Err(failure) => return Err(engine.explain(failure)),
    };
    add_image_variables(&mut started.env, plan, &image);
    started.enforcement.gaps.extend(report::volumes(&image));
    Ok(started)
}

impl User {
    fn current() -> Self {
        let stands_in_for_root = geteuid().is_root();
        let id = |own: u32| if stands_in_for_root { STAND_IN_FOR_ROOT } else { own };
        Self { uid: id(geteuid().as_raw()), gid: id(getegid().as_raw()), stands_in_for_root }
    }
}

fn add_image_variables(env: &mut BTreeMap<OsString, OsString>, plan: &Plan, image: &ImageConfig) {
    for (name, value) in image.env.iter().flatten().filter_map(|pair| pair.split_once('=')) {
        let name = OsString::from(name);
        if !name.is_empty() && (!env.contains_key(&name) || plan.default_variables.contains(&name))
        {
            env.insert(name, value.into());
        }
    }
}
