//! Stories on plain git, a real Gitea, and stand-ins for GitHub, Netlify and Vercel that keep to
//! their published APIs.

/// Makes a test of each story for each kind of remote.
macro_rules! stories {
    ($($kind:ident)*: $stories:tt) => { $(stories!(@on $kind $stories);)* };
    (@on $kind:ident [$($story:ident),* $(,)?]) => {
        mod $kind {
            $(#[test]
            fn $story() {
                if let Some(remote) = crate::remote::Remote::$kind() {
                    super::$story(&remote);
                }
            })*
        }
    };
}

mod contract;
mod conversation;
mod everywhere;
mod github;
mod hosts;
mod objections;
mod people;
mod person;
mod prompts;
mod remote;
mod routine;
mod rules;
mod servers;
mod setup;
mod stamps;
mod whole_night;
