//! Frames and projections as their users call them.

mod framing;
mod projecting;
mod properties;

use fumehood_untrusted_frame::Framer;

/// A fixed key, so that snapshots hold still.
fn framer() -> Framer {
    Framer::keyed([7; 32]).unwrap()
}
