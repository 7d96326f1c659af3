//! What Relay's tests stand on: waiting, real parts, loopback servers and a scripted model.
//!
//! The product never imports it. Start reading at [`Night`], the scratch world of a story.

mod model;
mod night;
mod parts;
mod production;
mod server;
mod user;
mod wait;

pub use model::{Model, Step};
pub use night::{Night, Ran, Running, assert_has, header};
pub use parts::{require, tools_dir};
pub use production::Production;
pub use server::{Reply, Request, Server};
pub use user::{User, as_ordinary_user};
pub use wait::{wait_for, wait_until};
