//! What each backend can do, so that no other code needs to know a backend by its name.

use super::backend::Backend;
use crate::guard::Brokering;

/// What a backend can do.
///
/// ```
/// use fumehood_sandbox::Backend;
///
/// assert!(Backend::Native.capabilities().overlays);
/// assert!(!Backend::Landlock.capabilities().mounts);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// It mounts: it can hide or protect part of a writable directory, and put a private directory or
    /// a generated file at any path.
    pub mounts: bool,
    /// It can mount on a symlink, which keeps that from being replaced.
    pub mounts_on_symlinks: bool,
    /// It can show a generated file in place of one that the host has: by a mount, or by its broker.
    pub replaces_files: bool,
    /// It can make a directory copy-on-write.
    pub overlays: bool,
    /// The sandbox has a loopback of its own, on which the caller can listen and connect.
    pub loopback: bool,
    /// Programs come from an image, and not from the host.
    pub image: bool,
    /// Limits are set in a child of the caller's cgroup, which must then be delegated.
    pub uses_callers_cgroup: bool,
    /// A command whose standard stream is a file outside its grants can open `/dev/stdout` and the
    /// like. With no mounts to hide that file, the same right would let any command open it by name.
    pub reopens_streams: bool,
}

impl Capabilities {
    /// `None` for [`Backend::Auto`], which depends on the host.
    pub(crate) fn of(backend: Backend) -> Option<Self> {
        match backend {
            Backend::Native => Some(Self::NATIVE),
            Backend::Landlock => Some(Self::LANDLOCK),
            Backend::Docker => Some(Self::DOCKER),
            Backend::Auto => None,
        }
    }

    /// With no namespaces, only a broker can make a loopback or replace a file.
    pub(crate) fn given(self, brokering: Brokering) -> Self {
        let has_either = self.mounts || !matches!(brokering, Brokering::Unavailable(_));
        Self { loopback: has_either, replaces_files: has_either, ..self }
    }

    const NATIVE: Self = Self {
        mounts: true,
        mounts_on_symlinks: true,
        overlays: true,
        replaces_files: true,
        loopback: true,
        image: false,
        uses_callers_cgroup: true,
        reopens_streams: true,
    };

    const LANDLOCK: Self = Self {
        mounts: false,
        mounts_on_symlinks: false,
        overlays: false,
        replaces_files: true,
        loopback: true,
        image: false,
        uses_callers_cgroup: true,
        reopens_streams: false,
    };

    const DOCKER: Self = Self {
        mounts: true,
        mounts_on_symlinks: false,
        overlays: false,
        replaces_files: true,
        loopback: true,
        image: true,
        uses_callers_cgroup: false,
        reopens_streams: true,
    };
}
