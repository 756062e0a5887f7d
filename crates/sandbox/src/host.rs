//! The methods of a plan and of a backend that ask this host.

use std::sync::OnceLock;

use crate::backend;
use crate::error::PlanError;
use crate::guard::Brokering;
use crate::plan::{self, Plan};
use crate::spec::{Backend, Capabilities, Spec};

impl Plan {
    /// Checks `spec` against this host. It starts no process and changes nothing, so the backend must be
    /// [resolved](Backend::resolve). Once a process, a thread tries whether a broker could run.
    ///
    /// # Security
    ///
    /// A grant that leads through a symlink in a writable tree is refused, since an earlier command
    /// may have left that symlink. The sandbox mounts a path only if it still names the same file.
    pub fn new(spec: Spec) -> Result<Self, PlanError> {
        plan::make(backend::host()?, spec)
    }
}

impl Spec {
    /// What a broker could do for this backend and container, on this host. The Landlock backend always
    /// uses it, and the others do when they have a [guard](Self::guard).
    pub fn brokering(&self) -> Brokering {
        match backend::host() {
            Ok(host) => host.brokering(self.backend.capabilities(), self.container.as_ref()),
            Err(_) => Brokering::Unavailable("it needs Linux"),
        }
    }
}

impl Backend {
    /// The backend that is really used. Only a host that blocks namespaces turns [`Self::Auto`] into
    /// the weaker one. To find out, a child tries to make namespaces and exits, once a process.
    #[must_use]
    pub fn resolve(self) -> Self {
        static BLOCKS_NAMESPACES: OnceLock<bool> = OnceLock::new();
        match self {
            Self::Auto if *BLOCKS_NAMESPACES.get_or_init(backend::blocks_namespaces) => {
                Self::Landlock
            }
            Self::Auto => Self::Native,
            named => named,
        }
    }

    /// What the [resolved](Self::resolve) backend can do.
    pub fn capabilities(self) -> Capabilities {
        let all = Capabilities::of(self.resolve()).expect("a resolved backend is never `Auto`");
        match backend::host() {
            Ok(host) if !all.mounts => all.given(host.brokering(all, None)),
            _ => all,
        }
    }

    /// What a program should use when its user has named no backend: [`Self::Native`], or
    /// [`Self::Landlock`] where the host forbids namespaces.
    ///
    /// # Security
    ///
    /// Unlike [`Self::Auto`] it stays native, and so fails to start, where namespaces are only used up,
    /// where no broker can run, and for root outside a container.
    pub fn for_this_host() -> Self {
        static MAY_FALL_BACK: OnceLock<bool> = OnceLock::new();
        let may_fall_back = || backend::may_fall_back() && Self::Landlock.capabilities().loopback;
        if *MAY_FALL_BACK.get_or_init(may_fall_back) { Self::Landlock } else { Self::Native }
    }
}
