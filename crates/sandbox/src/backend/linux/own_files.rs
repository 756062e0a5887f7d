//! What a sandbox with mounts has in [`Spec::OWN_DIRECTORY`](crate::Spec::OWN_DIRECTORY).

use std::path::Path;

use super::pre_exec::{INERT, Mount, Place, READ_ONLY, Source};

pub(crate) const INIT_PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/init"));
pub(crate) const EMPTY_FILE: &str = "/.fumehood/empty";
pub(crate) const EMPTY_DIRECTORY: &str = "/.fumehood/void";
/// Holds what is mounted elsewhere. Its mode is zero, so no command can look in.
pub(crate) const SCRATCH: &str = "/.fumehood/scratch";

/// Mounts an empty, read-only file or directory over `path`. Readers of dotenv files then load
/// nothing, where `/dev/null` or mode zero would make them fail.
pub(crate) fn mask(path: &Path, is_directory: bool) -> Mount<'static> {
    mask_with(Path::new(if is_directory { EMPTY_DIRECTORY } else { EMPTY_FILE }), path)
}

/// Mounts one of the sandbox's own files over `path`, read-only.
pub(crate) fn mask_with(own: &Path, path: &Path) -> Mount<'static> {
    Mount::new(Source::Inside(Place::new(own), None), path, INERT | READ_ONLY)
}
