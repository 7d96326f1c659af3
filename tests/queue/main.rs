//! Stories about briefs, builds and the queue, through the real binaries on real git.

mod first_night;
