//! The git commands that destroy work. Each is recognized by its effect, however its options are
//! written.

use crate::Caller;
use crate::options::Options;
use crate::place::WorkingDir;
use crate::shell::{Word, join};
use crate::shipping::SHIPS_WORK;
use crate::wrappers::Inner;

const DISCARDS: &str =
    "throws away uncommitted work. Commit or stash it, or name each file to discard.";
const DROPS_COMMITS: &str =
    "can leave commits on no branch. Make a new branch, or use `git revert`.";
const DELETES_RECOVERY_DATA: &str =
    "deletes what lost work is recovered from. Leave that as it is.";
const OVERWRITES_REMOTE: &str =
    "overwrites or deletes what is on the remote. Push new commits instead.";

/// The options that take a value, by subcommand. A value must not be mistaken for an option or a
/// path.
const OPTIONS_WITH_VALUE: [(&str, &str); 10] = [
    ("checkout", "-b -B --orphan --conflict --pathspec-from-file"),
    ("switch", "-c -C --create --force-create --orphan --conflict"),
    ("restore", "-s --source --pathspec-from-file"),
    ("clean", "-e --exclude"),
    ("push", "-o --push-option --repo --receive-pack --exec"),
    ("branch", "-u --set-upstream-to --format --sort --points-at"),
    ("stash", "-m --message"),
    ("worktree", "-b -B --reason"),
    ("rebase", "-x --exec --onto -s -X"),
    ("update-ref", "-m"),
];

/// No alias can take the place of one of these, so git need not be asked.
const BUILT_IN: &str = "add am apply bisect blame branch checkout cherry-pick clean clone commit config diff fetch gc \
    grep help init log ls-files merge mv pull push rebase reflog remote reset restore rev-parse revert rm show stash \
    status submodule switch tag worktree";

/// The objection to running git with `args`, and the commands that it would run in turn.
pub(crate) fn judge(
    args: &[Word],
    place: &WorkingDir,
    caller: Caller,
) -> (Option<&'static str>, Vec<Inner>) {
    let global = Options::leading(
        args,
        "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
    );
    let Some((verb, rest)) = global.operands.split_first() else { return (None, Vec::new()) };
    let verb = verb.text.as_str();
    let place = global.values("-C").iter().fold(place.clone(), |at, dir| at.enter(dir));
    let valued =
        OPTIONS_WITH_VALUE.iter().find(|(name, _)| *name == verb).map_or("", |(_, valued)| valued);
    let options = Options::read(rest, valued);
    if global.has("--help -h")
        || rest.first().is_some_and(|first| ["--help", "-h"].contains(&first.text.as_str()))
    {
        return (None, Vec::new());
    }
    let after = |word: &str| {
        rest.iter().skip_while(|arg| arg.text != word).skip(1).cloned().collect::<Vec<_>>()
    };
    let inner = match verb {
        "rebase" => options
            .values("-x --exec")
            .into_iter()
            .map(|script| Inner::Script(script.into()))
            .collect(),
        "submodule" => vec![Inner::Script(join(&Options::leading(&after("foreach"), "").operands))],
        "bisect" => vec![Inner::Call(after("run"))],
        _ if BUILT_IN.split_whitespace().any(|known| known == verb) => Vec::new(),
        _ => expand_alias(verb, rest, &global, &place).map(Inner::Script).into_iter().collect(),
    };
    let pushes = match verb {
        "push" | "send-pack" | "http-push" => !options.has("-n --dry-run"),
        "subtree" | "lfs" => options.operands.iter().any(|word| word.text == "push"),
        _ => false,
    };
    let ships = (caller == Caller::InBuild && pushes).then_some(SHIPS_WORK);
    let objection = destroys(verb, &options, &place).or(ships);
    (objection, inner)
}

/// The shell command that `git <name> <args>` stands for, if `name` is an alias. One that is set
/// with `-c` among the `global` options comes before git's settings.
fn expand_alias(name: &str, args: &[Word], global: &Options, place: &WorkingDir) -> Option<String> {
    let key = format!("alias.{name}=");
    let given = global.values("-c").into_iter().find_map(|setting| setting.strip_prefix(&key));
    let alias = given.map(str::to_owned).or_else(|| place.git_alias(name))?;
    let command = alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), str::to_owned);
    let quoted: Vec<String> =
        args.iter().map(|word| format!("'{}'", word.text.replace('\'', ""))).collect();
    Some(format!("{command} {}", quoted.join(" ")))
}

fn destroys(verb: &str, options: &Options, place: &WorkingDir) -> Option<&'static str> {
    let has = |names| options.has(names);
    let first = options.operand(0);
    let forced = has("-f --force");
    let dry_run = has("-n --dry-run");
    let covers_many = |paths: &[Word]| {
        has("--pathspec-from-file") || paths.iter().any(|path| may_match_many(path, place))
    };
    let refspecs = || options.operands.iter().skip(1).map(|word| word.text.as_str());
    let (applies, objection) = match verb {
        "reset" => (has("--hard"), DISCARDS),
        "checkout" | "worktree" if has("-B") => (true, DROPS_COMMITS),
        "checkout" => (!has("-p --patch") && checkout_overwrites_many(options, place), DISCARDS),
        "switch" if has("-C") || !options.values("--force-create").is_empty() => {
            (true, DROPS_COMMITS)
        }
        "switch" => (forced || has("--discard-changes"), DISCARDS),
        "restore" => {
            let files = has("-W --worktree") || !has("-S --staged");
            (files && !has("-p --patch") && covers_many(&options.operands), DISCARDS)
        }
        "clean" => (
            !dry_run
                && !has("-i --interactive")
                && (first.is_empty() || covers_many(&options.operands)),
            DISCARDS,
        ),
        // Without force, it refuses a file that has changes.
        "rm" => (
            forced && !dry_run && !has("--cached") && options.operands.iter().any(is_everything),
            DISCARDS,
        ),
        "read-tree" => (has("--reset") && has("-u") && !dry_run, DISCARDS),
        "checkout-index" => (forced && has("-a --all") && !has("--prefix"), DISCARDS),
        "worktree" => (first == "remove" && forced, DISCARDS),
        "submodule" => (["deinit", "update"].contains(&first) && forced, DISCARDS),
        "stash" => (
            ["drop", "clear"].contains(&first),
            "deletes stashed work. Use `git stash pop`, or leave it.",
        ),
        "branch" => (forced || has("-D -M -C"), DROPS_COMMITS),
        "update-ref" => (
            has("-d --stdin") || first == "HEAD" || first.starts_with("refs/heads/"),
            DROPS_COMMITS,
        ),
        "fetch" | "pull" => {
            let onto_branch = |spec: &str| {
                let (_, to) = spec.split_once(':').unwrap_or_default();
                !to.is_empty() && (to.starts_with("refs/heads/") || !to.starts_with("refs/"))
            };
            (
                refspecs().any(|spec| (forced || spec.starts_with('+')) && onto_branch(spec)),
                DROPS_COMMITS,
            )
        }
        "filter-branch" | "filter-repo" => {
            (!has("--analyze --dry-run --version"), "rewrites the whole history.")
        }
        "reflog" => {
            (["expire", "delete", "drop"].contains(&first) && !dry_run, DELETES_RECOVERY_DATA)
        }
        "gc" => (
            options.values("--prune").iter().any(|when| ["now", "all"].contains(when)),
            DELETES_RECOVERY_DATA,
        ),
        "prune" => (!dry_run, DELETES_RECOVERY_DATA),
        "push" => {
            let by_flag = has("-f --force-with-lease -d --delete --mirror --prune");
            let by_refspec = refspecs().any(|spec| spec.starts_with(['+', ':']) && spec.len() > 1);
            (!dry_run && (by_flag || by_refspec), OVERWRITES_REMOTE)
        }
        _ => (false, ""),
    };
    applies.then_some(objection)
}

fn checkout_overwrites_many(options: &Options, place: &WorkingDir) -> bool {
    // With no `--`, the first word is a revision wherever it can be one.
    let is_revision = |word: &Word| {
        !word.is_known() || !may_match_many(word, place) || place.is_revision(&word.text)
    };
    let revisions =
        options.before_dashes.unwrap_or(options.operands.first().is_some_and(is_revision).into());
    let paths = &options.operands[revisions..];
    options.has("--pathspec-from-file")
        || (options.has("-f --force") && paths.is_empty())
        || paths.iter().any(|path| may_match_many(path, place))
}

/// Whether a pathspec may stand for more than one named file.
fn may_match_many(path: &Word, place: &WorkingDir) -> bool {
    let text = &path.text;
    is_everything(path) || text.contains(['*', '?']) || text.ends_with('/') || place.is_folder(text)
}

fn is_everything(path: &Word) -> bool {
    path.text.starts_with(':')
        || path.text.split('/').all(|part| ["", ".", "..", "*", "**"].contains(&part))
}
