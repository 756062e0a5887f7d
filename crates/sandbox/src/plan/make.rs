//! The stages by which a spec becomes a plan.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::entry::Entries;
use super::host::Host;
use super::layout::{self, Layout};
use super::resolve::Resolver;
use super::resolved::Plan;
use super::{brokered, in_image, validate, without_mounts};
use crate::error::PlanError;
use crate::guard::Brokering;
use crate::spec::{Access, Capabilities, Origin, Spec};

pub(crate) fn make(host: &'static dyn Host, mut spec: Spec) -> Result<Plan, PlanError> {
    validate::variables(&spec.env)?;
    validate::limits(&spec.limits)?;
    let mut capabilities = Capabilities::of(spec.backend).ok_or(PlanError::UnresolvedBackend)?;
    if capabilities.image {
        // Such a backend already refuses writes to the directories above a grant.
        spec.rules.retain(|rule| rule.access != Access::Empty);
    }
    let mut hidden_by_user = Vec::new();
    if capabilities.image {
        spec.rules.retain(|rule| !in_image::is_left_to_the_image(rule));
        for rule in &spec.rules {
            if rule.origin == Origin::User && rule.access == Access::Hide {
                hidden_by_user.push(Resolver::new(host).resolve(&rule.path).path);
            }
        }
    } else if spec.container.is_some() {
        return Err(PlanError::ImageWithoutDocker { backend: spec.backend });
    }

    // Mounts enforce a plan by themselves, so there only a guard needs a broker.
    let brokering = if spec.guard.is_some() || !capabilities.mounts {
        host.brokering(capabilities, spec.container.as_ref())
    } else {
        Brokering::Unavailable("nothing needs it")
    };
    if let (Brokering::Unavailable(why), Some(_)) = (brokering, &spec.guard) {
        return Err(PlanError::NoBroker { why });
    }

    capabilities = capabilities.given(brokering);

    let Layout { entries, pinned_symlinks, absent, masks } = layout::settle(host, spec.rules)?;
    spec.default_env.retain(|name, _| !spec.env.contains_key(name));
    let mut plan = Plan {
        host,
        backend: spec.backend,
        capabilities,
        confines_sockets: host.confines_sockets(spec.landlock_cap),
        container: spec.container,
        entries,
        displaced: Entries::default(),
        gaps: Vec::new(),
        default_variables: spec.default_env.keys().cloned().collect(),
        pinned_symlinks,
        absent,
        masks,
        env: spec.default_env.into_iter().chain(spec.env).collect(),
        current_dir: PathBuf::from("/"),
        limits: spec.limits,
        landlock_cap: spec.landlock_cap,
        brokering,
        guard: spec.guard,
        trees: BTreeMap::new(),
        left_to_guard: BTreeSet::new(),
    };
    if let Some(path) = spec.current_dir {
        let path = Resolver::new(host).resolve(&path).path;
        if let Some(why) = plan.why_not_a_working_directory(&path) {
            return Err(PlanError::WorkingDirectory { path, why });
        }
        plan.current_dir = path;
    }

    if plan.is_brokered() {
        brokered::fold_files_into_their_trees(&mut plan.entries);
    }
    if !capabilities.mounts {
        without_mounts::adapt(&mut plan)?;
    }
    if capabilities.image {
        in_image::adapt(&mut plan, &hidden_by_user)?;
    }
    if plan.is_brokered() {
        brokered::adapt(&mut plan);
    }
    Ok(plan)
}
