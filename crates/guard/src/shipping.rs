//! Commands that merge, deploy or publish. In a build, only Relay ships anything.

use crate::options::Options;
use crate::shell::Word;

pub(crate) const SHIPS_WORK: &str =
    "would ship work, which a build may not do. Commit it; Relay pushes, reviews and merges it.";

/// Groups of programs, each with the subcommands that ship something.
const SHIPPING: [(&str, &[&str]); 18] = [
    ("relay", &["approve", "answer", "retry", "reject", "revert", "done", "resume", "web"]),
    (
        "gh glab tea hub",
        &["pr merge", "mr merge", "pulls merge", "merge", "push", "release create", "workflow run"],
    ),
    ("npm pnpm yarn bun", &["publish", "unpublish", "npm publish"]),
    ("cargo", &["publish", "yank", "release"]),
    ("deno jsr lerna changeset poetry uv flit hatch pdm vsce", &["publish"]),
    ("twine", &["upload"]),
    ("gem docker podman helm", &["push", "image push"]),
    ("dotnet", &["nuget push"]),
    ("netlify ntl netlify-cli", &["deploy"]),
    (
        "wrangler",
        &["deploy", "publish", "pages deploy", "pages publish", "versions deploy", "rollback"],
    ),
    ("firebase firebase-tools fly flyctl serverless sls cdk sam sst kamal eb mvn", &["deploy"]),
    ("railway pulumi", &["up", "destroy"]),
    ("terraform tofu", &["apply", "destroy"]),
    ("kubectl", &["apply", "delete", "rollout restart"]),
    ("helm", &["install", "upgrade"]),
    ("gcloud", &["app deploy", "run deploy", "functions deploy"]),
    ("mkdocs", &["gh-deploy"]),
    ("gh-pages surge semantic-release", &[""]),
];

/// Anything else that Vercel's CLI is given is a folder to deploy.
const VERCEL_SAFE_COMMANDS: &str = "build dev env help inspect link list login logout logs ls project projects pull switch teams whoami";

const OPTIONS_WITH_VALUE: &str = "-R --repo -C --dir --cwd --prefix --filter -F -w --workspace -n --namespace --context \
    --manifest-path -X --method -H --header -t --token -S --scope --project --registry";

pub(crate) fn judge(program: &str, args: &[Word]) -> Option<&'static str> {
    let options = Options::read(args, OPTIONS_WITH_VALUE);
    // Cargo's `+nightly` is no operand.
    let operands = options
        .operands
        .iter()
        .map(|word| word.text.as_str())
        .filter(|text| !text.starts_with('+'));
    let command = operands.map(|text| format!("{text} ")).collect::<String>();
    let begins = |start: &&str| start.is_empty() || command.starts_with(&format!("{start} "));
    let listed = |names: &str, name: &str| names.split_whitespace().any(|known| known == name);
    let only_prints = args
        .iter()
        .any(|arg| ["--dry-run", "--help", "-h", "--version"].contains(&arg.text.as_str()));
    let ships = match program {
        "vercel" | "vc" => !listed(VERCEL_SAFE_COMMANDS, options.operand(0)) && !options.has("-v"),
        "gh" if options.operand(0) == "api" => {
            let writes = options
                .values("-X --method")
                .iter()
                .any(|method| !method.eq_ignore_ascii_case("get"));
            writes && options.operand(1).contains("/merge")
                || args.iter().any(|arg| arg.text.contains("mergePullRequest"))
        }
        _ => SHIPPING
            .iter()
            .any(|(programs, commands)| listed(programs, program) && commands.iter().any(begins)),
    };
    (ships && !only_prints).then_some(SHIPS_WORK)
}
