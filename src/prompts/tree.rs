//! The flags for a checkout with uncommitted changes. Nothing is built there, so without one they
//! are no obstacle.

use anyhow::{Result, ensure};
use globset::{Glob, GlobMatcher};
use relay_git::Git;

use super::PromptsArgs;
use super::journal::Halt;
use super::plan::{Plan, variable};

const IGNORED: &str =
    "package-lock.json yarn.lock pnpm-lock.yaml *.log .next/ node_modules/ dist/ build/ coverage/";

/// The paths with uncommitted changes, but for the file of prompts.
pub(super) fn dirty(plan: &Plan) -> Result<Vec<String>> {
    let args = [
        "--no-optional-locks",
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=all",
    ];
    let paths = Git::at(&plan.checkout)
        .fields(&args)?
        .into_iter()
        .filter_map(|line| line.get(3..).map(String::from));
    Ok(paths.filter(|path| plan.checkout.join(path) != plan.file).collect())
}

/// The paths whose changes do not count, unless `--strict-preflight` is passed.
fn ignored_paths() -> Vec<GlobMatcher> {
    let usual = variable(&["OVERNIGHT_IGNORED_DIRTY_PATHS"]).unwrap_or_else(|| IGNORED.into());
    let patterns = format!(
        "{usual} {}",
        variable(&["OVERNIGHT_IGNORED_DIRTY_PATHS_EXTRA"]).unwrap_or_default()
    );
    let glob = |pattern: &str| match pattern.strip_suffix('/') {
        Some(folder) => Glob::new(&format!("{folder}/**")).ok(),
        None => Glob::new(&format!("**/{pattern}")).ok(),
    };
    let patterns = patterns.split([' ', ',', ':', '\n']).filter(|pattern| !pattern.is_empty());
    patterns.filter_map(glob).map(|glob| glob.compile_matcher()).collect()
}

/// Does what the flags ask. The inner value is what keeps the batch from starting.
pub(super) fn prepare(plan: &Plan, args: &PromptsArgs) -> Result<Option<Halt>> {
    if !args.auto_stash && !args.auto_recover && !args.strict_preflight {
        return Ok(None);
    }
    let git = Git::at(&plan.checkout);
    let branch = &plan.batch.branch_name;
    let mut paths = dirty(plan)?;
    if !args.strict_preflight {
        let ignored = ignored_paths();
        paths.retain(|path| !ignored.iter().any(|glob| glob.is_match(path)));
    }
    let on_paths = |words: &[&str]| -> Result<()> {
        let args =
            [&["--literal-pathspecs"], words, &["--pathspec-from-file=-", "--pathspec-file-nul"]]
                .concat();
        let output = git.attempt(&args, paths.join("\0").as_bytes())?;
        ensure!(output.ok(), "git {} failed: {}", words[0], output.complaint());
        Ok(())
    };
    let listed = relay_protocol::one_line(&paths.join(", "), 300);
    let on_branch = git.current_branch()?.as_ref() == Some(branch);
    if paths.is_empty() {
        return Ok(None);
    } else if args.auto_stash {
        on_paths(&[
            "stash",
            "push",
            "--include-untracked",
            "--message",
            "Set aside before relay prompts",
        ])?;
        tracing::info!("stashed {listed}; `git stash pop` brings them back");
    } else if args.auto_recover && on_branch {
        // This fails for a path whose deletion is staged already. The commit reports any real
        // fault.
        let _ = on_paths(&["add", "--all"]);
        on_paths(&[
            "commit",
            "--quiet",
            "--message",
            "Recover what the last prompt left uncommitted",
        ])?;
        tracing::info!("committed {listed} to {branch}");
    } else if args.strict_preflight {
        let why = format!("--strict-preflight is set, and these are uncommitted: {listed}");
        return Ok(Some(Halt {
            why,
            next: vec![("leave them as they are, and start", ""), ("stash them", "--auto-stash")],
            ..Halt::default()
        }));
    } else {
        tracing::warn!("the checkout is not on {branch}, so --auto-recover leaves {listed} alone");
    }
    Ok(None)
}
