//! What Relay's tests stand on: waiting, real parts, loopback servers and a scripted model.

mod parts;
mod server;
mod wait;

pub use parts::{require, tools_dir};
pub use server::{Reply, Request, Server};
pub use wait::{wait_for, wait_until};
