//! The commands and their flags.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use relay_protocol::BriefId;

use crate::service::Manager;

/// Runs coding agents on a repository while its owner sleeps.
#[derive(Debug, Parser)]
#[command(name = "relay", version, propagate_version = true)]
pub(crate) struct Cli {
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Read the settings from this file instead of relay.yaml
    #[arg(long, global = true, value_name = "FILE")]
    pub settings: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Play a whole night on a sample site, with no account
    #[command(
        after_help = "Exit codes: 0 the night went as told; 1 it did not; 2 could not start; 130, 143 signals."
    )]
    Demo(DemoArgs),
    /// Serve a folder on loopback; the demo's `review.serve`
    #[command(hide = true)]
    DemoServe { folder: PathBuf, port: u16 },
    /// Speak the Agent Client Protocol to an agent, on a build's behalf
    #[command(hide = true, name = relay_agent::acp::BRIDGE_COMMAND)]
    AcpBridge,
    /// Start a command in the sandbox; Relay's own way in
    #[command(hide = true, name = relay_sandbox::LAUNCH_COMMAND)]
    SandboxLaunch { command: Vec<OsString> },
    /// The first program inside the sandbox
    #[command(hide = true, name = relay_sandbox::HELPER_COMMAND)]
    SandboxHelper {
        #[arg(long)]
        port: Vec<u16>,
        command: Vec<OsString>,
    },
    /// Write relay.yaml from what is in the repository, and say what will be pushed where
    Init(InitArgs),
    /// Queue one brief
    Add(AddArgs),
    /// Run all roles until nothing more can move
    #[command(
        after_help = "Exit codes: 0 all delivered; 1 something is blocked, held or unreadable; \
                            2 bad usage or settings; 3 halted, stopped or out of budget; 130, 143 signals."
    )]
    Run(RunArgs),
    /// Run the markdown tickets of a feature in .scratch/, landing each on the current branch
    #[command(
        after_help = "Exit codes: 0 every ready ticket is done; 1 one failed, waits or is unreadable; \
                            2 bad usage or settings; 3 halted or out of budget; 130, 143 signals."
    )]
    Tickets(crate::tickets::TicketsArgs),
    /// Run overnight-kit's file of prompts: one commit each on its branch, and one pull request
    #[command(
        after_help = "Exit codes: 0 every prompt is completed; 1 it could not run; 2 bad usage or a bad file; \
                            3 halted, with last-failure.md; 130, 143 signals."
    )]
    Prompts(crate::prompts::PromptsArgs),
    /// Turn a paragraph, or a complaint, into draft briefs
    Plan(crate::plan::PlanArgs),
    /// Say what needs you, what shipped, what was reverted and what it cost
    Digest(crate::digest::DigestArgs),
    /// Install the skills for interactive agents
    Skill {
        #[command(subcommand)]
        action: SkillAction,
    },
    /// Say what is happening
    Status {
        /// Print it for programs
        #[arg(long)]
        json: bool,
    },
    /// Show an agent's output, or a role's log
    Logs {
        /// A brief's number or a role's name; by default the newest build
        #[arg(value_name = "BRIEF|ROLE")]
        what: Option<String>,
        /// Go on printing as it grows
        #[arg(short, long)]
        follow: bool,
        /// Show the agent's events as it printed them
        #[arg(long)]
        raw: bool,
    },
    /// Say what a brief asked for, what happened, what proves it, and what you can do next
    Show {
        #[command(flatten)]
        brief: BriefArg,
        /// Print it for programs
        #[arg(long)]
        json: bool,
    },
    /// Print a brief's change, whether it has landed or not
    Diff(BriefArg),
    /// Serve a live page on which to read and decide
    Web(crate::web::WebArgs),
    /// Answer the agent's question, and open the brief again
    Answer {
        #[command(flatten)]
        brief: BriefArg,
        /// `-` reads it from standard input
        #[arg(required = true, allow_hyphen_values = true)]
        text: Vec<String>,
    },
    /// Open a brief again, with fresh attempts; for one that has landed, this is a follow-up
    Retry {
        #[command(flatten)]
        brief: BriefArg,
        /// What the agent should do differently; `-` reads it from standard input
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// Lift the holds on a brief's commit, let it through to fix production, or accept its flags
    Approve {
        #[command(flatten)]
        brief: BriefArg,
        /// Refuse if it has a newer commit than this; by default, than `show` or `diff` last showed
        #[arg(long)]
        commit: Option<String>,
    },
    /// Give a brief up: end its build, close its pull request, and keep its work
    Reject {
        #[command(flatten)]
        brief: BriefArg,
        /// Why, for the record and for the briefs that it blocks
        reason: Vec<String>,
    },
    /// Take a landed change out of the target, tested like any other, and keep the later ones
    Revert(BriefArg),
    /// Put a brief at the head of the queue
    First(BriefArg),
    /// Stop work on a brief until `relay retry`
    Hold(BriefArg),
    /// File a brief as DONE, landing nothing
    Done(BriefArg),
    /// End agents and reviews now, with their work saved; nothing starts or merges until `relay
    /// resume`
    Halt {
        /// Set .stop instead of .halt: nothing at all is pushed, not even a revert
        #[arg(long)]
        stop: bool,
    },
    /// Remove .halt, .stop and every Halt line, here and on the remote
    Resume,
    /// Bring back the briefs and landings that a force push took, and lift its halt
    Recover,
    /// Run a brief's browser checks on the current folder
    #[command(after_help = "Exit codes: 0 pass; 1 fail; 2 could not run.")]
    Check {
        /// A brief's file or number; inside a build, by default the brief being built
        brief: Option<String>,
    },
    /// Check what a night needs, with only the variables that a service has; each sink gets a test
    /// message
    #[command(after_help = "Exit codes: 0 ready; 1 something failed; 2 bad settings.")]
    Doctor {
        /// Check with this shell's variables, as `relay run` would have them
        #[arg(long)]
        here: bool,
        #[command(flatten)]
        trials: Trials,
    },
    /// Run a command in the sandbox as a build would, in a scratch worktree of your last commit
    #[command(after_help = "Exit codes: the command's own; 2 there is no sandbox here.")]
    Sandbox {
        /// The program and its arguments, after `--`
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Prove on this machine, in scratch repositories, that each guard fires
    #[command(
        after_help = "Exit codes: 0 every guard fired and every control passed; 1 one did not."
    )]
    Drill,
    /// Run Relay under systemd or launchd
    Service {
        #[command(subcommand)]
        action: ServiceAction,
    },
    /// The agents' hook: read a PreToolUse event on standard input, and deny a command that
    /// destroys work
    #[command(after_help = "Exit codes: 0 allow; 2 deny, with the reason on standard error.")]
    Guard {
        /// Also deny pushing, merging, deploying and publishing, as whenever RELAY_BRIEF is set
        #[arg(long)]
        build: bool,
    },
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    Man { folder: PathBuf },
    /// One pass of the role that takes briefs in, runs builds and fills the slot
    #[command(args_conflicts_with_subcommands = true)]
    Watch {
        #[command(subcommand)]
        action: Option<WatchAction>,
        #[command(flatten)]
        role: RoleArgs,
    },
    /// Say whether the change in the slot may merge, and why
    #[command(after_help = "Exit codes: 0 pass; 1 refuse or hold; 2 could not run; 3 wait.")]
    PrGate {
        /// The branch or pull request to ask about; by default the one in the slot
        #[arg(value_name = "PR|BRANCH")]
        what: Option<String>,
        /// Stay, and print the answer each time it changes
        #[arg(long)]
        follow: bool,
    },
    /// One pass of the role that tests the candidate, drives the browser and merges
    Reviewer(RoleArgs),
    /// One pass of the role that judges a merge in production, and reverts it
    Canary(RoleArgs),
    /// One pass of the role that takes cards from the board, runs the stages and keeps the agent
    /// log
    Routine(RoleArgs),
    /// One pass of the role that notices silence
    Watchdog(RoleArgs),
    /// Take a snapshot; or list, verify or restore them
    #[command(args_conflicts_with_subcommands = true)]
    Backup {
        #[command(subcommand)]
        action: Option<BackupAction>,
        #[command(flatten)]
        role: RoleArgs,
    },
}

#[derive(Debug, Args)]
pub(crate) struct BriefArg {
    /// The brief's number
    #[arg(value_name = "BRIEF", value_parser = brief_id)]
    pub id: BriefId,
}

#[derive(Debug, Args)]
pub(crate) struct DemoArgs {
    /// A new or empty folder to play it in; by default a temporary one, which is kept
    pub folder: Option<PathBuf>,
    /// Who builds the briefs
    #[arg(long, value_enum, default_value_t)]
    pub agent: DemoAgent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum DemoAgent {
    /// A script that applies prepared patches
    #[default]
    Scripted,
    /// The real Claude Code, on your account
    Claude,
}

#[derive(Debug, Args)]
pub(crate) struct InitArgs {
    /// Replace a relay.yaml that exists
    #[arg(long)]
    pub force: bool,
    /// The remote's forge, where its address does not tell
    #[arg(long, value_parser = ["github", "gitea", "none"])]
    pub forge: Option<String>,
    /// Also write the settings of a way of working
    #[arg(long, value_parser = ["night-agent"])]
    pub preset: Option<String>,
    /// The GitHub project for that preset; by default number 1 of the repository's owner
    #[arg(long, value_name = "OWNER/NUMBER", requires = "preset")]
    pub board: Option<String>,
    /// Try `setup`, `test` and `serve` in a scratch worktree, without asking first
    #[arg(long = "try")]
    pub try_commands: bool,
    /// Install no skills
    #[arg(long)]
    pub no_skill: bool,
    #[command(flatten)]
    pub skills: SkillArgs,
}

#[derive(Debug, Subcommand)]
pub(crate) enum SkillAction {
    /// Write them into .agents/skills and .claude/skills, leaving any of the same name alone
    Install(SkillArgs),
}

#[derive(Debug, Args)]
pub(crate) struct SkillArgs {
    /// Where the skills keep specs and tickets
    #[arg(long, value_enum, default_value_t)]
    pub tracker: Tracker,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Tracker {
    /// Files in .scratch/
    #[default]
    Local,
    /// GitHub issues too
    Github,
}

#[derive(Debug, Default, Args)]
pub(crate) struct AddArgs {
    /// What to do; its first line is the title. `-` reads it from standard input
    #[arg(required = true)]
    pub text: Vec<String>,
    /// What proof it needs: a feature or a fix needs a new test, and the others none
    #[arg(long, value_parser = ["feature", "fix", "refactor", "chore"], conflicts_with = "draft")]
    pub kind: Option<String>,
    /// The model of the first attempt
    #[arg(long)]
    pub model: Option<String>,
    /// Briefs that must be DONE first
    #[arg(long, value_name = "BRIEF", value_delimiter = ',', value_parser = brief_id)]
    pub blocked_by: Vec<BriefId>,
    /// Paths that no other brief may work on meanwhile
    #[arg(long, value_name = "GLOB")]
    pub owns: Vec<String>,
    /// Write a DRAFT from the brief template, to fill in by hand
    #[arg(long, conflicts_with_all = ["model", "blocked_by", "owns"])]
    pub draft: bool,
}

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub role: RoleArgs,
    /// Say what would be taken in and started, and touch nothing
    #[arg(long, conflicts_with_all = ["follow", "take_over"])]
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub(crate) struct RoleArgs {
    /// Stay, and act on whatever comes
    #[arg(long)]
    pub follow: bool,
    /// Take the paperwork from another runner, on this machine or another
    #[arg(long)]
    pub take_over: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum WatchAction {
    /// Carry out one attempt that watch has ordered; watch starts this itself
    Build {
        key: String,
        serial: String,
        /// On a cluster's worker: the folder that the owner's machine has sent
        #[arg(long, value_name = "FOLDER")]
        parcel: Option<PathBuf>,
    },
    /// On a cluster's worker, check a change ahead of the slot; the reviewer starts this itself
    Check {
        /// The folder that the owner's machine has sent
        #[arg(long, value_name = "FOLDER")]
        parcel: PathBuf,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum ServiceAction {
    /// Write the units with this shell's PATH, and start them
    Install {
        /// Only show them
        #[arg(long)]
        print: bool,
        /// Whose units to show; by default this system's
        #[arg(long, value_enum, requires = "print")]
        manager: Option<Manager>,
        /// Also keep `relay web` running
        #[arg(long)]
        web: bool,
        #[command(flatten)]
        page: crate::web::Reach,
    },
    /// Say whether each unit is running
    Status,
    /// Stop and remove the units
    Uninstall,
}

#[derive(Debug, Subcommand)]
pub(crate) enum BackupAction {
    /// List the snapshots
    List,
    /// Restore the newest snapshot to a scratch folder, and compare
    Verify,
    /// Restore a snapshot to a new folder: the checkout in DIR/checkout, builds beside it
    Restore {
        /// By default the newest
        snapshot: Option<String>,
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
    },
}

impl From<&RoleArgs> for relay_role::Options {
    fn from(args: &RoleArgs) -> Self {
        Self { follow: args.follow, take_over: args.take_over }
    }
}

fn brief_id(text: &str) -> Result<BriefId, &'static str> {
    BriefId::parse(text).ok_or("write the brief's number, such as 62")
}

/// What `doctor` runs besides its checks.
#[derive(Clone, Copy, Debug, Args)]
pub(crate) struct Trials {
    /// Also run `setup` and `test` in the sandbox, on your last commit
    #[arg(long)]
    pub sandbox: bool,
    /// Also try `setup`, `test` and `serve` as a build would, on your last commit
    #[arg(long = "try")]
    pub commands: bool,
}
