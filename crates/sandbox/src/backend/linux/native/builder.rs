//! Collects the steps that make files and mounts in the new root.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rustix::mount::MountAttrFlags;

use crate::backend::linux::own_files::SCRATCH;
use crate::backend::linux::pre_exec::{INERT, Mount, Node, Place, Source, Step};

#[derive(Default)]
pub(super) struct Builder<'a> {
    pub steps: Vec<Step<'a>>,
    /// The paths that exist by now.
    pub present: HashSet<PathBuf>,
    /// The mounts to make read-only at the end.
    pub to_seal: Vec<Place>,
    scratch_count: usize,
}

impl Builder<'_> {
    pub fn mount(&mut self, source: Source, at: &Path, flags: MountAttrFlags) {
        self.steps.push(Step::Mount(Mount::new(source, at, flags)));
    }

    /// Mounts a directory that will hold only mount points, and be read-only once it does.
    pub fn mount_empty_directory(&mut self, at: &Path) {
        let empty = self.scratch(mount_point(true));
        self.mount(Source::Inside(empty, None), at, INERT);
        self.to_seal.push(Place::new(at));
    }

    /// Makes `node`, after the directories above it.
    pub fn make(&mut self, path: &Path, node: Node) {
        if let Some(parent) = path.parent()
            && parent != Path::new("/")
            && !self.present.contains(parent)
        {
            self.make(parent, mount_point(true));
        }
        self.present.insert(path.to_owned());
        self.steps.push(Step::Make(Place::new(path), node));
    }

    /// Makes `node` where no command can reach it, to be mounted elsewhere.
    pub fn scratch(&mut self, node: Node) -> Place {
        self.scratch_count += 1;
        let place = Place::new(&Path::new(SCRATCH).join(self.scratch_count.to_string()));
        self.steps.push(Step::Make(place.clone(), node));
        place
    }
}

pub(super) fn mount_point(is_directory: bool) -> Node {
    if is_directory { Node::Directory { mode: 0o755 } } else { Node::EmptyFile }
}
