//! The table.

/// What a case needs besides the sandbox, a shell, git and a C compiler.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Nothing,
    Cgroups,
    Toolchain,
    Programs(&'static str),
}

pub struct Case {
    pub name: &'static str,
    pub needs: Need,
    pub run: fn(&crate::lab::Lab),
}

macro_rules! cases {
    (@needs) => { $crate::cases::Need::Nothing };
    (@needs $needs:expr) => { $needs };
    ($($name:ident $(: $needs:expr)?),* $(,)?) => {
        pub const CASES: &[$crate::cases::Case] = &[$(
            $crate::cases::Case { name: stringify!($name), needs: cases!(@needs $($needs)?), run: $name }
        ),*];
    };
}

mod git;
mod grants;
mod guards;
mod hosts;
mod isolation;
mod limits;
mod processes;
mod stage;
mod terminal;
mod tools;
mod work;

pub fn all() -> impl Iterator<Item = &'static Case> {
    let tables = [
        git::CASES,
        grants::CASES,
        guards::CASES,
        hosts::CASES,
        isolation::CASES,
        limits::CASES,
        processes::CASES,
        stage::CASES,
        terminal::CASES,
        tools::CASES,
        work::CASES,
    ];
    tables.into_iter().flatten()
}
