//! `relay --help`, with the commands grouped by what the owner is doing.

use clap::{Command, CommandFactory};

use crate::cli::Cli;

/// Each heading, with its commands in the order in which an owner meets them.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Common Commands", &["init", "add", "run", "status", "digest", "web", "logs", "demo"]),
    (
        "Decide about a brief",
        &[
            "show", "diff", "approve", "answer", "retry", "reject", "revert", "first", "hold",
            "done",
        ],
    ),
    ("Stop and go on", &["halt", "resume", "recover"]),
    ("Other ways to hand in work", &["plan", "tickets", "prompts"]),
    ("Before you leave it alone", &["doctor", "drill", "sandbox", "service", "backup"]),
    ("For agents and your shell", &["check", "guard", "skill", "completions", "man"]),
    ("One role at a time", &["watch", "pr-gate", "reviewer", "canary", "routine", "watchdog"]),
];
const ENDING: &str = "A brief is one piece of work, written as a markdown file. To begin, run `relay init`.\n\
    `relay help COMMAND` says more about a command.";

/// The command line. Clap has one heading for all subcommands, so each group is rendered on its
/// own.
pub(crate) fn command() -> Command {
    let relay = Cli::command();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n\n");
    for (heading, names) in GROUPS {
        let width = "completions".len();
        template += &format!("{heading}:\n");
        for name in names {
            let about = relay.find_subcommand(name).and_then(Command::get_about);
            let first = format!("  {name:<width$}  ");
            let later = " ".repeat(first.len());
            let layout =
                textwrap::Options::new(100).initial_indent(&first).subsequent_indent(&later);
            template +=
                &textwrap::fill(&about.map(ToString::to_string).unwrap_or_default(), layout);
            template += "\n";
        }
        template += "\n";
    }
    relay.help_template(format!("{template}Options:\n{{options}}\n\n{ENDING}"))
}
