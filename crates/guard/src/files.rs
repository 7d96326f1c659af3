//! Commands other than git's that delete a whole repository, or its history.

use crate::options::Options;
use crate::place::WorkingDir;
use crate::shell::Word;

const DELETES: &str = "deletes a repository, or its history. Name the files that should go.";

pub(crate) fn judge(program: &str, args: &[Word], place: &WorkingDir) -> Option<&'static str> {
    let options = Options::read(args, "");
    let is_protected =
        |path: &Word| is_history(&path.text) || is_repository_or_home(&path.text, place);
    let deletes = match program {
        "rm" => options.has("-r -R --recursive") && options.operands.iter().any(is_protected),
        "rimraf" => options.operands.iter().any(is_protected),
        // With a test such as `-name`, it deletes only what was asked for.
        "find" => {
            let narrows = |arg: &Word| {
                arg.text.starts_with('-')
                    && !["-delete", "-type", "-mindepth", "-depth"].contains(&arg.text.as_str())
            };
            args.iter().any(|arg| arg.text == "-delete")
                && !args.iter().any(narrows)
                && args.first().is_some_and(is_protected)
        }
        "gh" => (options.operand(0), options.operand(1)) == ("repo", "delete"),
        _ => false,
    };
    deletes.then_some(DELETES)
}

fn is_history(path: &str) -> bool {
    let path = path.trim_end_matches(['/', '*']);
    let scratch = path.starts_with("/tmp/") || path.contains("node_modules/");
    !scratch
        && [".git", ".git/objects", ".git/refs"]
            .iter()
            .any(|end| format!("/{path}").ends_with(&format!("/{end}")))
}

/// Whether the path is the home folder, the repository or a folder above it, or all that is in one
/// of those.
fn is_repository_or_home(path: &str, place: &WorkingDir) -> bool {
    let folder = match path.rsplit_once('/') {
        _ if path.is_empty() => return false,
        Some((folder, "*" | ".*")) => format!("{folder}/"),
        None if ["*", ".*"].contains(&path) => ".".into(),
        _ => path.into(),
    };
    folder.trim_end_matches('/') == "~" || place.is_contained_in(&folder)
}
