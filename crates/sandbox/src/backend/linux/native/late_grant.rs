//! Mounts one more of the host's paths in a sandbox that is running.
//!
//! No mount namespace has both the host's files and the sandbox's root. So a child joins the sandbox's
//! user namespace, builds the mount under a root of its own as a start would, and carries it across.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use super::builder::{Builder, mount_point};
use super::read_grant;
use crate::backend::linux::own_files::{EMPTY_DIRECTORY, SCRATCH};
use crate::backend::linux::pre_exec::{
    self, HostFile, INERT, Node, Place, READ_ONLY, Source, Step, c_string,
};
use crate::plan::LateGrant;

/// `init` is the pidfd of the sandbox's first process.
pub(super) fn mount(init: BorrowedFd<'_>, grant: &LateGrant) -> io::Result<()> {
    let LateGrant { path, identity, symlinks, needs_overlay } = grant;
    let mut root = Builder::default();
    root.steps.extend([Step::JoinWithHostMounts(init), Step::NewRoot(c_string("mode=0755"))]);
    root.make(EMPTY_DIRECTORY.as_ref(), Node::Directory { mode: 0o555 });
    root.make(SCRATCH.as_ref(), mount_point(true));
    root.make(path, mount_point(identity.is_directory()));
    if *needs_overlay {
        read_grant::without_sockets(&mut root, path, *identity).map_err(io::Error::other)?;
    } else {
        root.mount(Source::Host(HostFile::new(path, *identity)), path, INERT | READ_ONLY);
    }

    let mut steps = root.steps;
    steps.push(Step::CarryInto(init, Place::new(path)));
    make_with_parents(&mut steps, path, mount_point(identity.is_directory()));
    steps.push(Step::AttachCarried(Place::new(path)));
    for (at, text) in symlinks {
        make_with_parents(&mut steps, at, Node::Symlink(c_string(text)));
    }
    pre_exec::run(0, &steps).map(drop).map_err(|failure| {
        let cause = io::Error::from(failure.errno());
        io::Error::new(cause.kind(), format!("the sandbox could not {}: {cause}", failure.step()))
    })
}

fn make_with_parents(steps: &mut Vec<Step<'_>>, path: &Path, node: Node) {
    let parents: Vec<_> = path.ancestors().skip(1).filter(|it| it.parent().is_some()).collect();
    for parent in parents.into_iter().rev() {
        steps.push(Step::MakeInSealed(Place::new(parent), mount_point(true)));
    }
    steps.push(Step::MakeInSealed(Place::new(path), node));
}
