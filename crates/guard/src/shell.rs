//! Finds every command in a piece of shell, with its words as the program would get them.

use std::collections::HashMap;

use tree_sitter::{Node, Parser};

/// The placeholder for a value that is known only when the script runs.
const UNKNOWN: &str = "$?";
/// Syntax nested deeper than this is left unread.
const MAX_DEPTH: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub words: Vec<Word>,
    /// Its standard input, where the script spells that out.
    pub input: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Script {
    pub calls: Vec<Call>,
    /// The parts that are not valid shell.
    pub unread: String,
}

impl Word {
    pub fn plain(text: &str) -> Self {
        Self { text: text.into() }
    }

    pub fn unknown() -> Self {
        Self::plain(UNKNOWN)
    }

    pub fn is_known(&self) -> bool {
        !self.text.contains(UNKNOWN)
    }
}

pub(crate) fn join(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

/// One simple command of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SimpleCommand {
    /// The program and its arguments, without quotes. `$?` stands for the value of a variable, and
    /// for whatever else only running the script would tell.
    pub words: Vec<String>,
    /// Its standard input, where the script spells that out.
    pub input: Option<String>,
}

/// The simple commands of a script, in order. Where it is not valid bash, each line of that part is
/// read by itself, and its commands come last.
pub fn simple_commands(script: &str) -> Vec<SimpleCommand> {
    let Script { mut calls, unread } = read(script, Variables::Unknown);
    for line in unread.lines() {
        calls.extend(read(line, Variables::Unknown).calls);
    }
    let command = |call: Call| SimpleCommand {
        words: call.words.into_iter().map(|word| word.text).collect(),
        input: call.input,
    };
    calls.into_iter().map(command).collect()
}

/// Reads a script, and puts in the values that it assigns to its variables.
pub(crate) fn parse(text: &str) -> Script {
    read(text, Variables::Known(HashMap::from([("HOME".into(), "~".into())])))
}

fn read(text: &str, variables: Variables) -> Script {
    let mut parser = Parser::new();
    let has_grammar = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
    let tree = if has_grammar { parser.parse(text, None) } else { None };
    let Some(tree) = tree else { return Script { calls: Vec::new(), unread: text.into() } };
    let mut reader = Reader { text, variables, script: Script::default() };
    reader.visit(tree.root_node(), 0);
    reader.script
}

/// Whether a reader follows assignments.
enum Variables {
    Unknown,
    Known(HashMap<String, String>),
}

impl Variables {
    fn assign(&mut self, name: String, value: String) {
        if let Self::Known(values) = self {
            values.insert(name, value);
        }
    }

    fn value(&self, name: &str) -> &str {
        match self {
            Self::Known(values) if values.contains_key(name) => &values[name],
            _ if name == "PWD" => ".",
            _ => UNKNOWN,
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    variables: Variables,
    script: Script,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

impl Reader<'_> {
    fn source(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }

    fn visit(&mut self, node: Node, depth: usize) {
        if node.is_error() || depth > MAX_DEPTH {
            self.script.unread += &format!("{}\n", self.source(node));
        }
        if depth > MAX_DEPTH {
            return;
        }
        // A chain such as `a && b && c` nests one level for each command, so its left side is
        // walked without recursion.
        let mut first = node;
        let mut later = Vec::new();
        while let ("list", [left, rest @ ..]) = (first.kind(), &children(first)[..]) {
            later.extend(rest.iter().rev());
            first = *left;
        }
        let parts = if first == node {
            children(node)
        } else {
            [first].into_iter().chain(later.into_iter().rev()).collect()
        };
        parts.into_iter().for_each(|part| self.visit(part, depth + 1));
        match (
            node.kind(),
            node.child_by_field_name("name").or(node.child_by_field_name("variable")),
        ) {
            ("command", Some(_)) => {
                self.script.calls.push(Call { words: self.words(node), input: self.input(node) })
            }
            ("variable_assignment", Some(name)) => {
                let value = node
                    .child_by_field_name("value")
                    .map(|value| self.value(value))
                    .unwrap_or_default();
                self.variables.assign(self.source(name).into(), value);
            }
            _ => {}
        }
    }

    fn words(&self, command: Node) -> Vec<Word> {
        let name = command.child_by_field_name("name").and_then(|name| name.named_child(0));
        let mut nodes: Vec<Node> = name.into_iter().collect();
        nodes.extend(command.children_by_field_name("argument", &mut command.walk()));
        // The grammar attaches the words after a redirection to that redirection, but the shell
        // passes them to the command.
        for redirect in redirects(command) {
            nodes.extend(
                redirect.children_by_field_name("destination", &mut redirect.walk()).skip(1),
            );
            nodes.extend(redirect.children_by_field_name("argument", &mut redirect.walk()));
        }
        let split = |node: Node| match (node.kind(), self.value(node)) {
            ("simple_expansion" | "expansion", value) => {
                value.split_whitespace().map(Word::plain).collect()
            }
            (_, text) => vec![Word { text }],
        };
        nodes.into_iter().flat_map(split).collect()
    }

    /// A here-document, a here-string, or what `echo` or `cat` pipes in.
    fn input(&self, command: Node) -> Option<String> {
        let given = |redirect: Node| match redirect.kind() {
            "herestring_redirect" => children(redirect).last().map(|word| self.value(*word)),
            "heredoc_redirect" => self.heredoc(redirect),
            _ => None,
        };
        let piped = || {
            let pipeline = command.parent().filter(|parent| parent.kind() == "pipeline")?;
            let Some(before) = command.prev_named_sibling() else {
                return self.heredoc(pipeline.parent()?);
            };
            let words = self.words(before);
            let (program, args) = words.split_first()?;
            let args: Vec<Word> =
                args.iter().skip_while(|arg| arg.text.starts_with(['-', '%'])).cloned().collect();
            ["echo", "printf"]
                .contains(&program.text.as_str())
                .then(|| join(&args).replace("\\n", "\n"))
        };
        redirects(command).into_iter().find_map(given).or_else(piped)
    }

    fn heredoc(&self, redirect: Node) -> Option<String> {
        let body = children(redirect).into_iter().find(|part| part.kind() == "heredoc_body");
        body.map(|body| self.source(body).into())
    }

    /// A word with its quotes removed and its variables put in.
    fn value(&self, node: Node) -> String {
        let source = self.source(node);
        let inside =
            |start: usize| source.get(start..source.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "raw_string" => inside(1).into(),
            "ansi_c_string" => unescape(&inside(2).replace("\\n", "\n"), |_| true),
            "concatenation" => {
                node.children(&mut node.walk()).map(|part| self.value(part)).collect()
            }
            "string" => {
                let mut text = String::new();
                let mut done = node.start_byte() + 1;
                let literal = |text: Option<&str>| {
                    unescape(text.unwrap_or_default(), |c| "$`\"\\".contains(c))
                };
                for part in
                    children(node).into_iter().filter(|part| part.kind() != "string_content")
                {
                    // The grammar counts the blanks before an expansion as part of it.
                    let start = part.end_byte() - self.source(part).trim_start().len();
                    text += &(literal(self.text.get(done..start)) + &self.value(part));
                    done = part.end_byte();
                }
                text + &literal(self.text.get(done..node.end_byte() - 1))
            }
            "simple_expansion" | "expansion" => {
                let name = source.trim().trim_matches(['$', '{', '}']);
                self.variables.value(name).into()
            }
            "command_substitution" => match source.trim().trim_matches(['$', '(', ')', '`']).trim()
            {
                "which git" | "command -v git" => "git".into(),
                "pwd" | "git rev-parse --show-toplevel" => ".".into(),
                _ => UNKNOWN.into(),
            },
            "process_substitution" | "arithmetic_expansion" | "array" => UNKNOWN.into(),
            _ => unescape(source, |_| true),
        }
    }
}

/// The redirections that apply to a command, wherever the grammar has put them.
fn redirects(command: Node) -> Vec<Node> {
    let mut found = children(command);
    let mut node = command;
    while let Some(parent) = node.parent() {
        if parent.kind() == "redirected_statement" {
            found.extend(children(parent));
        }
        if !matches!(parent.kind(), "list" | "pipeline" | "negated_command")
            || node.next_named_sibling().is_some()
        {
            break;
        }
        node = parent;
    }
    found.retain(|node| node.kind().ends_with("_redirect"));
    found
}

fn unescape(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let mut plain = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && (*next == '\n' || escapes(*next))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}
