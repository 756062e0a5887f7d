//! The table.

/// What a case needs besides the sandbox, a shell, git and a C compiler.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Nothing,
    Cgroups,
    Toolchain,
    /// Seconds, or thousands of processes. It is not run again with an older Landlock.
    Time,
    /// To be a user who may make no cgroup. It is run with neither root nor an older Landlock.
    NoCgroups,
    Programs(&'static str),
    /// Programs that take many seconds. It is run once on each backend, as an ordinary user.
    SlowPrograms(&'static str),
}

/// Whether a case runs with the broker, or on a host that can have none.
#[derive(Clone, Copy, PartialEq)]
pub enum Broker {
    /// With it, under each Landlock ABI. The others are about the workspace's guard, which uses none.
    Usual,
    With,
    Without,
    Either,
}

pub struct Case {
    pub name: &'static str,
    pub module: &'static str,
    pub needs: Need,
    pub run: fn(&crate::lab::Lab),
}

impl Case {
    /// Its file or directory in `cases`.
    pub fn file(&self) -> &'static str {
        self.module.split("::").nth(2).unwrap()
    }

    pub fn broker(&self) -> Broker {
        match self.file() {
            "checkouts" | "late_keys" | "refusals" | "repositories" | "temporary" | "undo" => {
                Broker::With
            }
            "quarantine" => Broker::Without,
            _ if self.name == "every_gap_is_listed_and_every_rule_kept_or_refused" => {
                Broker::Without
            }
            "git" | "guards" => Broker::Either,
            _ => Broker::Usual,
        }
    }

    /// Some files are about one mechanism. The rest are for all.
    pub fn is_for(&self, backend: fumehood::Backend) -> bool {
        match self.file() {
            "namespaces" => backend == fumehood::Backend::Native,
            "landlock_only" | "without_namespaces" => backend == fumehood::Backend::Landlock,
            "live" | "live_network" | "session" => backend != fumehood::Backend::Docker,
            "docker" => backend == fumehood::Backend::Docker,
            "quarantine" => backend != fumehood::Backend::Landlock,
            "sampled_limits" => backend != fumehood::Backend::Docker,
            _ => true,
        }
    }
}

macro_rules! cases {
    (@needs) => { $crate::cases::Need::Nothing };
    (@needs $needs:expr) => { $needs };
    ($($name:ident $(: $needs:expr)?),* $(,)?) => {
        pub const CASES: &[$crate::cases::Case] = &[$(
            $crate::cases::Case { name: stringify!($name), module: module_path!(), needs: cases!(@needs $($needs)?), run: $name }
        ),*];
    };
}

mod checkouts;
mod docker;
mod endings;
mod git;
mod grants;
mod guards;
mod isolation;
mod landlock_only;
mod late_keys;
mod limits;
mod live;
mod live_network;
mod namespaces;
mod network;
mod processes;
mod quarantine;
mod races;
mod refusals;
mod repositories;
mod same_results;
mod sampled_limits;
mod session;
mod stage;
mod temporary;
mod terminal;
mod tools;
mod undo;
mod without_namespaces;
mod work;

pub fn all() -> impl Iterator<Item = &'static Case> {
    let tables = [
        checkouts::CASES,
        docker::CASES,
        endings::CASES,
        git::CASES,
        grants::CASES,
        guards::CASES,
        isolation::CASES,
        landlock_only::CASES,
        late_keys::CASES,
        limits::CASES,
        live::CASES,
        live_network::CASES,
        namespaces::CASES,
        network::CASES,
        processes::CASES,
        quarantine::CASES,
        races::CASES,
        refusals::CASES,
        repositories::CASES,
        same_results::CASES,
        sampled_limits::CASES,
        session::CASES,
        temporary::CASES,
        terminal::CASES,
        tools::CASES,
        undo::CASES,
        without_namespaces::CASES,
        work::CASES,
    ];
    tables.into_iter().chain(stage::TABLES).flatten()
}
