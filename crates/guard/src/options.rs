//! Tells a command's options from its operands, the way that git and getopt do.

use crate::shell::Word;

#[derive(Debug, Default)]
pub(crate) struct Options {
    /// Each as `-x` or `--name`, with its value.
    flags: Vec<(String, Option<String>)>,
    pub operands: Vec<Word>,
    /// How many operands came before `--`, if there was one.
    pub before_dashes: Option<usize>,
}

/// Where a program accepts options.
#[derive(PartialEq)]
enum Position {
    Anywhere,
    BeforeOperands,
}

impl Options {
    /// Options may stand anywhere. `valued` names, with spaces between, those that take a value.
    pub fn read(args: &[Word], valued: &str) -> Self {
        Self::scan(args, valued, Position::Anywhere)
    }

    /// The first operand ends the options, as for a program that runs another.
    pub fn leading(args: &[Word], valued: &str) -> Self {
        Self::scan(args, valued, Position::BeforeOperands)
    }

    fn scan(args: &[Word], valued: &str, position: Position) -> Self {
        let takes_value = |name: &str| valued.split_whitespace().any(|valued| valued == name);
        let mut options = Self::default();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let mut next = || args.next().map(|word| word.text.clone());
            if arg.text == "--" {
                options.before_dashes = Some(options.operands.len());
                break;
            } else if arg.text.starts_with("--") {
                options.flags.push(match arg.text.split_once('=') {
                    Some((name, value)) => (name.into(), Some(value.into())),
                    None => (arg.text.clone(), takes_value(&arg.text).then(next).flatten()),
                });
            } else if let Some(letters) =
                arg.text.strip_prefix('-').filter(|letters| !letters.is_empty())
            {
                for (at, letter) in letters.char_indices() {
                    let name = format!("-{letter}");
                    let rest = &letters[at + letter.len_utf8()..];
                    if takes_value(&name) {
                        options
                            .flags
                            .push((name, if rest.is_empty() { next() } else { Some(rest.into()) }));
                        break;
                    }
                    options.flags.push((name, None));
                }
            } else {
                options.operands.push(arg.clone());
                if position == Position::BeforeOperands {
                    break;
                }
            }
        }
        options.operands.extend(args.cloned());
        options
    }

    /// Whether one of `names`, with spaces between, is given, whole or cut short as git allows.
    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(flag, _)| is_one_of(flag, names))
    }

    pub fn values(&self, names: &str) -> Vec<&str> {
        self.flags
            .iter()
            .filter(|(flag, _)| is_one_of(flag, names))
            .filter_map(|(_, value)| value.as_deref())
            .collect()
    }

    /// An operand; empty if there is none.
    pub fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", |word| &word.text)
    }
}

fn is_one_of(flag: &str, names: &str) -> bool {
    names.split_whitespace().any(|name| name == flag || flag.len() > 2 && name.starts_with(flag))
}
