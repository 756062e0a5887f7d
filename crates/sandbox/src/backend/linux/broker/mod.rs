//! The broker: a thread of the caller that makes file calls for commands, after judging them.
//!
//! Commands cannot write the host's directories themselves: a read-only mount or Landlock stops them.
//! Each command loads a seccomp filter that sends those calls here. A call that the filter or the broker
//! misses therefore fails, and so do all of them once the caller has gone.
//!
//! The broker never lets the kernel go on with a call because it liked the arguments, which another
//! thread could change. It copies them, works out the real path that they mean, judges that path, and
//! makes the call itself on that path, following no symlink.
//!
//! From the bottom up:
//!
//! - `listener`, `process`: receive a call, and read the process that made it
//! - `traps`, `operation`: which calls come here, and what each asks for
//! - `pinned`, `resolve`, `trees`: which path is meant, and where that is on the host
//! - `files`: judges and performs
//! - `network`, `signals`, `shared`: what else namespaces would confine, where there are none
//! - `serve`: the thread

mod files;
mod listener;
mod network;
mod operation;
mod pinned;
mod probe;
mod process;
mod resolve;
mod serve;
mod shared;
mod signals;
mod traps;
mod trees;

pub(crate) use self::files::Surroundings;
pub(crate) use self::network::Network;
pub(crate) use self::probe::brokering;
pub(crate) use self::serve::{Broker, Brokered};
pub(crate) use self::shared::SharedDirectory;
pub(crate) use self::traps::filter;
