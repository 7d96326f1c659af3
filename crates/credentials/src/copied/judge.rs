//! Tells a credential from an ordinary value, by its name and by its form.

/// Words that make a value a secret when they end its name. They may be joined to another word, as
/// in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 9] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "dbpass",
    "credential",
    "credentials",
];
/// Words that make a value a secret only when they stand alone at the end of its name.
const SECRET_WORDS: [&str; 7] = ["pass", "pwd", "pw", "psk", "salt", "pepper", "requirepass"];
/// Words that make the `key` after them a secret.
const SECRET_KEYS: [&str; 9] =
    ["api", "secret", "private", "access", "master", "signing", "encryption", "license", "app"];
/// Words that ordinary settings have too, such as `SORT_KEY` and `AUTH_PROVIDER`.
const HINTS: [&str; 8] =
    ["key", "keys", "auth", "authorization", "private", "dsn", "cookie", "signature"];
const PUBLIC_WORDS: [&str; 4] = ["public", "publishable", "pub", "anon"];
/// Last words that say that the value names or describes something.
#[rustfmt::skip]
const LABELS: &[&str] = &[
    "name", "user", "username", "login", "db", "database", "schema", "id", "host", "hostname", "domain", "port", "path",
    "file", "dir", "email", "region", "bucket", "version", "sha", "commit", "revision", "env", "model", "title", "type",
    "header", "provider", "algorithm", "ttl", "expiry", "length", "prefix", "issuer", "audience", "integrity",
];
#[rustfmt::skip]
const DEFAULTS: &[&str] = &[
    "password", "passwd", "secret", "postgres", "postgresql", "mariadb", "mongodb", "rabbitmq", "minioadmin", "default",
    "development", "production", "testing", "localhost", "undefined", "required", "optional", "enabled", "disabled",
    "include", "string", "123456", "12345678",
];
const PLACEHOLDER_PARTS: [&str; 9] = [
    "changeme",
    "change-me",
    "change_me",
    "your-",
    "your_",
    "xxxx",
    "****",
    "placeholder",
    "replace-me",
];

/// What a name says of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name {
    Secret,
    MaybeSecret,
    /// It is meant for a browser, or for anyone.
    Public,
    Label,
    Other,
}

impl Name {
    pub fn of(name: &str) -> Self {
        let words = words(name);
        let has_any = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
        let is_secret = |word: &str| {
            SECRET_WORDS.contains(&word)
                || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
        };
        let last = words.last().map_or("", String::as_str);
        if has_any(&PUBLIC_WORDS) && !last.contains("pass") && !has_any(&["secret"]) {
            Self::Public
        } else if is_secret(last) || last == "key" && has_any(&SECRET_KEYS) {
            Self::Secret
        } else if LABELS.contains(&last) && !has_any(&["secret"]) {
            Self::Label
        } else if has_any(&HINTS)
            || words.iter().any(|word| is_secret(word) || word.ends_with("key"))
        {
            Self::MaybeSecret
        } else {
            Self::Other
        }
    }

    pub fn holds_secret(self, value: &str) -> bool {
        let is_path = ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
            || value.starts_with('/') && !looks_random(value);
        match self {
            _ if is_path || value.contains('\n') => false,
            Self::Secret => true,
            Self::MaybeSecret => looks_random(value) || could_be_a_password(value),
            Self::Other => looks_random(value),
            Self::Public | Self::Label => false,
        }
    }
}

/// The lower-case words of `DB_PASS`, `db.pass2` or `dbPass`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter } else { ' ' });
        previous = letter;
    }
    spaced.to_lowercase().split_whitespace().map(str::to_owned).collect()
}

/// Whether it is long, or has both letters and digits. A setting such as `created_at` is neither.
fn could_be_a_password(value: &str) -> bool {
    let has_letter = value.contains(char::is_alphabetic);
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    has_letter && (value.len() >= 16 || has_digit && value.len() >= 8)
}

/// Whether it changes between small letters, capitals and digits as often as only a generated value
/// does.
pub(super) fn looks_random(value: &str) -> bool {
    const SHORTEST: usize = 12;
    let is_structured = value.contains(|c: char| c.is_whitespace() || ":,;\"".contains(c));
    if value.len() < SHORTEST || is_structured {
        return false;
    }
    // A capital before a small letter is how any word may start.
    let is_change = |pair: &&[u8]| match **pair {
        [a, b] if !a.is_ascii_alphanumeric() || !b.is_ascii_alphanumeric() => false,
        [a, b] => {
            a.is_ascii_digit() != b.is_ascii_digit()
                || a.is_ascii_lowercase() && b.is_ascii_uppercase()
        }
        _ => false,
    };
    let changes = value.as_bytes().windows(2).filter(is_change).count();
    let is_long_hex = value.len() >= 32 && value.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    changes >= 4 && (changes * 5 >= value.len() || is_long_hex)
}

/// Whether it is a well-known default, a blank to fill in, or a reference to another value.
pub(super) fn is_placeholder(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    let is_reference = ["${", "$(", "{{", "<%", "process.env", "os.environ", "env("]
        .iter()
        .any(|it| lower.contains(it));
    let is_blank_to_fill = value.starts_with('<') && value.ends_with('>');
    is_variable
        || is_reference
        || is_blank_to_fill
        || DEFAULTS.contains(&lower.as_str())
        || PLACEHOLDER_PARTS.iter().any(|part| lower.contains(part))
}
