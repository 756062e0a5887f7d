//! Finds credentials that have no form of their own, by what stands before them.
//!
//! [`search`] looks for the few stems that every such context contains. At each, one of three
//! modules reads on: [`assignment`] for a name and its value, [`positions`] for command lines and
//! files where the place tells, and [`kubernetes`] for a Secret's data. [`names`] is the vocabulary,
//! [`value`] finds where a value ends, and [`literal`] decides whether it is a credential or code.

mod assignment;
mod kubernetes;
mod literal;
mod names;
mod positions;
mod reader;
mod search;
mod value;
mod variable;

use std::sync::{Arc, LazyLock};

pub(crate) use search::search;

use crate::Kind;
use crate::finding::Label;

/// What a marker calls a credential. It never repeats the text, which could be a secret too.
#[derive(Clone, Copy, PartialEq)]
enum Credential {
    Password,
    Secret,
    Token,
    Key,
    Cookie,
    Signature,
}

/// In the order of [`Credential`].
static LABELS: LazyLock<[Arc<Label>; 6]> = LazyLock::new(|| {
    ["password", "secret", "token", "key", "cookie", "signature"]
        .map(|name| Label::new(name, Kind::Context))
});

pub(crate) fn labels() -> &'static [Arc<Label>] {
    &*LABELS
}
