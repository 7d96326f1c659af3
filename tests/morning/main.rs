//! `relay prompts` on plain git, the planner and the digest.

mod digest;
mod plan;
mod prompts;
mod routine;
