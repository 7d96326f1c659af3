//! Tells which programs and files a shell string runs. The guard's parser splits it into commands.

use relay_guard::simple_commands;

/// How many shells deep a script on standard input is followed.
const MAX_DEPTH: usize = 16;
/// Words that only lead up to the real command.
const WRAPPERS: &str = "! { if then else elif do while until env exec command time timeout nice nohup xvfb-run \
    cross-env dotenv npx bunx corepack c8 nyc";
const ENVIRONMENTS: &str = "uv poetry pipenv pdm hatch bundle npm pnpm yarn";
const SHELLS: &str = "sh bash dash zsh ksh . source";
const INTERPRETERS: &str = "python node deno bun tsx ts-node ruby perl php lua pwsh osascript";
/// Interpreters' options whose next word is their value.
const VALUED: &str = "-r --require --import --loader --env-file -W -X -I -o -eo -euo -euxo";

/// One simple command, with its wrappers and variable assignments taken off.
pub struct Call {
    /// Where it runs, after any `cd`.
    pub dir: String,
    pub program: String,
    pub args: Vec<String>,
}

impl Call {
    /// The program, without its folder.
    pub fn name(&self) -> &str {
        crate::diff::split_path(&self.program).1
    }

    /// Whether the program is a shell.
    pub fn is_shell(&self) -> bool {
        among(self.name(), SHELLS)
    }

    /// The file that it runs, as written: an interpreter's script, or a program given by its path.
    pub fn script(&self) -> Option<&str> {
        let language = self.name().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if !self.is_shell() && !among(language, INTERPRETERS) {
            return Some(self.program.as_str()).filter(|program| program.contains('/'));
        }
        let mut args = self.args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            if among(arg, "-m -c -e -p --eval --test") && !self.is_shell() {
                return None;
            } else if among(arg, VALUED) {
                args.next();
            } else if !arg.starts_with('-') && arg != "run" {
                return Some(arg);
            }
        }
        None
    }

    /// The value of the first of these options, written `-C dir` or `--dir=dir`.
    pub fn option(&self, names: &str) -> Option<&str> {
        self.args.iter().enumerate().find_map(|(at, arg)| match arg.split_once('=') {
            Some((name, value)) => among(name, names).then_some(value),
            None => self.args.get(at + 1).filter(|_| among(arg, names)).map(String::as_str),
        })
    }

    /// The arguments before any `--` that are neither options nor the values of those in `valued`.
    pub fn operands(&self, valued: &str) -> Vec<&str> {
        let is_value = |at: usize| at > 0 && among(&self.args[at - 1], valued);
        let own = self.args.iter().enumerate().take_while(|(_, arg)| *arg != "--");
        own.filter(|(at, arg)| !arg.starts_with('-') && !is_value(*at))
            .map(|(_, arg)| arg.as_str())
            .collect()
    }
}

/// The simple commands of `text`, started in `dir`.
pub fn calls(text: &str, dir: &str) -> Vec<Call> {
    calls_at_depth(text, dir, 0)
}

fn calls_at_depth(text: &str, dir: &str, depth: usize) -> Vec<Call> {
    let mut found = Vec::new();
    let mut dir = dir.to_owned();
    for command in simple_commands(&text.replace('\r', "")) {
        let [program, args @ ..] = unwrapped(&command.words) else { continue };
        let call = Call { dir: dir.clone(), program: program.clone(), args: args.to_vec() };
        if program == "cd" {
            dir = call.operands("").first().and_then(|to| join(&dir, to)).unwrap_or(dir);
        } else if let Some(inner) = call.option("-c -ec -lc -euc").filter(|_| call.is_shell()) {
            found.extend(calls_at_depth(inner, &dir, depth + 1));
        } else {
            // What a shell is given on standard input is a script too.
            let script = command.input.filter(|_| call.is_shell()).unwrap_or_default();
            found.push(call);
            if !script.is_empty() && depth < MAX_DEPTH {
                found.extend(calls_at_depth(&script, &dir, depth + 1));
            }
        }
    }
    found
}

fn unwrapped(mut words: &[String]) -> &[String] {
    loop {
        words = match words {
            [tool, verb, rest @ ..] if among(tool, ENVIRONMENTS) && verb == "exec" => rest,
            [tool, verb, rest @ ..]
                if among(tool, "uv poetry pipenv pdm hatch") && verb == "run" =>
            {
                rest
            }
            [word, rest @ ..] if among(word.trim_start_matches("/usr/bin/"), WRAPPERS) => rest,
            [word, rest @ ..]
                if word.contains('=')
                    || word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) =>
            {
                rest
            }
            _ => return words,
        };
    }
}

/// `path` as seen from the top of the repository, if it is inside and needs no variable.
pub fn join(dir: &str, path: &str) -> Option<String> {
    let (dir, path) = match ["$PWD/", "${PWD}/"].iter().find_map(|here| path.strip_prefix(here)) {
        Some(rest) => (dir, rest),
        None if path.starts_with(['/', '~']) || path.contains(['$', '`']) => return None,
        None => (dir, path),
    };
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// Whether `word` is one of the words of `list`.
pub fn among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|each| each == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_that_a_script_runs_are_found() {
        let cases: [(&str, &[&str]); 13] = [
            ("CI=1 env -i timeout 5 ./a.sh > log 2>&1 || b/c.sh", &["a.sh", "b/c.sh"]),
            ("cd web && bash -ec 'cd x; python3 \"a b.py\"'", &["web/x/a b.py"]),
            ("if ! ./a.sh; then\r\n  sh \\\n b.sh\r\nfi # ./c.sh", &["a.sh", "b.sh"]),
            ("check() { ./a.sh; }\nfor f in *; do ./b.sh $f; done", &["a.sh", "b.sh"]),
            ("case $1 in\n x) ./a.sh ;;\nesac", &["a.sh"]),
            ("out=$(./a.sh); echo \"$(./b.sh)\" `./c.sh`", &["a.sh", "b.sh", "c.sh"]),
            ("\"$PWD/a.sh\"; $TOOLS/b.sh; echo './c.sh'", &["a.sh"]),
            ("bash <<EOF\n./a.sh\nEOF\ncat <<EOF\n./b.sh\nEOF\n", &["a.sh"]),
            // These are not valid bash, as may happen in zsh or in a recipe.
            ("./a.sh {{args}} && ./b.sh", &["a.sh", "b.sh"]),
            ("for f (*.js) echo $f\n./a.sh\n", &["a.sh"]),
            ("echo ${(U)name}\n./a.sh\n", &["a.sh"]),
            ("if true; then\n./a.sh\n", &["a.sh"]),
            ("echo it's\n./a.sh\n", &["a.sh"]),
        ];
        for (script, expected) in cases {
            let calls = calls(script, "");
            let mut files: Vec<String> =
                calls.iter().filter_map(|call| join(&call.dir, call.script()?)).collect();
            files.dedup();
            assert_eq!(files, expected, "{script}");
        }
    }
}
