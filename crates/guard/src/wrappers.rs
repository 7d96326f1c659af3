//! Programs that run another command.

use crate::options::Options;
use crate::place::WorkingDir;
use crate::shell::{Word, join};

/// What a wrapper runs.
#[derive(Clone, Debug)]
pub(crate) enum Inner {
    Script(String),
    Call(Vec<Word>),
}

/// Programs that run their operands as a command. Each entry has the programs, their options that
/// take a value, and the number of operands that come before the command.
const PREFIXES: [(&str, &str, usize); 11] = [
    ("builtin nohup setsid time busybox unbuffer chronic corepack cross-env", "", 0),
    ("exec", "-a", 0),
    ("sudo doas", "-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    ("env", "-u -C -S --unset --chdir --split-string", 0),
    ("nice ionice", "-n -c --adjustment", 0),
    ("stdbuf", "-i -o -e", 0),
    ("caffeinate", "-t -w", 0),
    ("timeout gtimeout", "-s -k --signal --kill-after", 1),
    ("flock", "-w -E --timeout", 1),
    ("taskset chroot", "", 1),
    ("uvx", "--from --with", 0),
];

pub(crate) fn inner(
    program: &str,
    args: &[Word],
    input: Option<&str>,
    place: &WorkingDir,
) -> Vec<Inner> {
    let script = |text: &str| Inner::Script(text.into());
    let texts = || args.iter().map(|arg| arg.text.as_str());
    match program {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" => {
            let options = Options::leading(args, "-o -O --rcfile");
            let text = if options.has("-c") { Some(options.operand(0)) } else { input };
            text.filter(|_| !options.has("-n")).map(script).into_iter().collect()
        }
        "eval" => vec![script(&join(args))],
        "trap" => args.first().map(|action| script(&action.text)).into_iter().collect(),
        "watch" => vec![script(&join(&Options::leading(args, "-n --interval").operands))],
        "su" | "flock" | "script" if texts().any(|text| text == "-c") => {
            Options::read(args, "-c").values("-c").into_iter().map(script).collect()
        }
        "command" => {
            let options = Options::leading(args, "");
            if options.has("-v -V") { Vec::new() } else { vec![Inner::Call(options.operands)] }
        }
        "xargs" | "parallel" => {
            let options = Options::leading(
                args,
                "-I -n -P -L -d -s -a -E -j --max-args --max-procs --delimiter",
            );
            vec![Inner::Call(options.operands.into_iter().chain([Word::unknown()]).collect())]
        }
        "find" => {
            let found =
                |word: &Word| if word.text == "{}" { Word::unknown() } else { word.clone() };
            let command = |part: &[Word]| {
                Inner::Call(
                    part.iter()
                        .take_while(|word| ![";", "+"].contains(&word.text.as_str()))
                        .map(found)
                        .collect(),
                )
            };
            args.split(|arg| ["-exec", "-execdir"].contains(&arg.text.as_str()))
                .skip(1)
                .map(command)
                .collect()
        }
        "npx" | "bunx" | "pnpx" => package(args),
        "npm" | "pnpm" | "yarn" | "bun" => manager(program, args, place),
        "uv" | "poetry" | "pipx" | "bundle"
            if texts().next().is_some_and(|verb| ["run", "exec"].contains(&verb)) =>
        {
            vec![Inner::Call(Options::leading(&args[1..], "--with").operands)]
        }
        "python" | "python3" if texts().next() == Some("-m") => {
            vec![Inner::Call(args[1..].to_vec())]
        }
        _ => prefixed(program, args),
    }
}

fn prefixed(program: &str, args: &[Word]) -> Vec<Inner> {
    let known =
        PREFIXES.iter().find(|(names, ..)| names.split_whitespace().any(|name| name == program));
    let Some((_, valued, own)) = known else { return Vec::new() };
    let options = Options::leading(args, valued);
    let scripts =
        options.values("-S --split-string").into_iter().map(|text| Inner::Script(text.into()));
    let words = options
        .operands
        .iter()
        .skip(*own)
        .skip_while(|word| word.text.contains('='))
        .cloned()
        .collect();
    scripts.chain([Inner::Call(words)]).collect()
}

/// The command that `npx` and the like would run, without the package's version.
fn package(args: &[Word]) -> Vec<Inner> {
    let mut options = Options::leading(args, "-p --package -c --call");
    if let Some(name) = options.operands.first_mut()
        && let Some(at) = name.text.rfind('@').filter(|at| *at > 0)
    {
        name.text.truncate(at);
    }
    let scripts: Vec<_> =
        options.values("-c --call").into_iter().map(|text| Inner::Script(text.into())).collect();
    scripts.into_iter().chain([Inner::Call(options.operands)]).collect()
}

fn manager(program: &str, args: &[Word], place: &WorkingDir) -> Vec<Inner> {
    let options = Options::leading(args, "-C --dir --cwd --prefix --filter -F -w --workspace");
    let place = options
        .values("-C --dir --cwd --prefix")
        .iter()
        .fold(place.clone(), |at, dir| at.enter(dir));
    let words = match options.operand(0) {
        "exec" | "dlx" | "x" => return package(&options.operands[1..]),
        "run" | "run-script" => Options::leading(&options.operands[1..], "").operands,
        "test" | "start" => options.operands,
        _ if program == "npm" => return Vec::new(),
        _ => options.operands,
    };
    let Some((name, rest)) = words.split_first() else { return Vec::new() };
    match place.package_script(&name.text) {
        Some(script) => vec![Inner::Script(format!("{script} {}", join(rest).replace("-- ", "")))],
        // All but npm run a package's program by its name.
        None => vec![Inner::Call(words)],
    }
}
