//! Shell completions and man pages, from the definitions of the commands.

use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::exit::Exit;
use crate::say;

pub(crate) fn completions(shell: Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "relay", &mut script);
    say(&String::from_utf8_lossy(&script))
}

pub(crate) fn man(folder: &Path) -> Exit {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .with_context(|| {
            format!("cannot write to {}; name a folder of your own", folder.display())
        })?;
    say(&format!("Wrote relay.1, and a page for each command, to {}.", folder.display()))
}
