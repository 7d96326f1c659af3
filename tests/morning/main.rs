//! Decisions, the digest and the page; `relay prompts` on plain git, and the planner.

mod decisions;
mod digest;
mod plan;
mod prompts;
mod routine;
mod web;
