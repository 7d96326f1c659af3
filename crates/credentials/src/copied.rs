//! Finds the credentials in a private file of any format, such as `.env`, `.npmrc` or a key.

mod judge;
mod pairs;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use regex::Regex;

use self::judge::{Name, is_placeholder, looks_random};
use self::pairs::{Pair, pairs};

/// A shorter value occurs in ordinary text by chance.
const MIN_LENGTH: usize = 6;
/// The least length of a random part of an address that is taken for a token, as in a webhook's.
const SHORTEST_TOKEN_IN_PATH: usize = 20;
/// How many bytes of a binary key are searched for, in base64, instead of the whole key.
const BINARY_SAMPLE: usize = 48;

/// `user:password@` in an address. A password that was not encoded may hold `@` and `/` itself.
static LOGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"://([^\s:/@"']*):([^\s"']+)@[\w.\[$%/-]"#));
/// A login with no scheme, as in the connection strings of Go's MySQL driver and of Oracle.
static BARE_LOGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:\w:([^\s:/]\S*)@(?:tcp|unix)\(|:thin:\w+/(\S+)@)"));
/// A token that stands where an address has its user.
static TOKEN_AS_USER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://([^\s:/@"']{12,})[:@]"#));
static PRIVATE_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?-----END"));
static CERTIFICATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)-----BEGIN (?:CERTIFICATE|[A-Z ]*PUBLIC KEY).*?-----END[A-Z ]*-----")
});
static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\\n|\s)([A-Za-z0-9+/]{40,})"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The credentials in a file that the owner keeps out of git. `path` says what kind of file it is.
pub fn secrets_in_file(path: &str, bytes: &[u8]) -> BTreeSet<String> {
    let file_name = path.rsplit('/').next().unwrap_or(path);
    let Some(text) = as_text(bytes) else {
        return binary_key_sample(file_name, bytes).into_iter().collect();
    };
    let text = CERTIFICATE.replace_all(&text, "");
    let pairs = pairs(file_name, &text);
    let mut secrets = BTreeSet::new();
    secrets.extend(private_key_lines(&text));
    secrets.extend(passwords_in_addresses(&text));
    for pair in &pairs {
        secrets.extend(secrets_in_pair(pair));
    }
    // A password that is also the name of the user, the database or the app is a default.
    let is_a_name = |secret: &str| {
        pairs.iter().any(|pair| pair.value == secret && Name::of(&pair.name) == Name::Label)
    };
    let is_a_user = |secret: &str| LOGIN.captures_iter(&text).any(|login| &login[1] == secret);
    secrets.retain(|secret| {
        let is_default = !looks_random(secret) && (is_a_name(secret) || is_a_user(secret));
        secret.len() >= MIN_LENGTH && !is_placeholder(secret) && !is_default
    });
    secrets
}

/// The text of a file in UTF-8, Latin-1 or UTF-16 with a byte order mark. `None` for a binary file.
pub fn as_text(bytes: &[u8]) -> Option<String> {
    let from_utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &bytes.as_chunks::<2>().0.iter().copied().map(unit).collect::<Vec<_>>(),
        )
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => Some(from_utf16(rest, u16::from_le_bytes)),
        [0xfe, 0xff, rest @ ..] => Some(from_utf16(rest, u16::from_be_bytes)),
        _ if bytes.contains(&0) => None,
        _ => Some(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into()),
    }
}

/// Whether the name is that of a file of keys in a binary format.
pub fn is_binary_key_file(path: &str) -> bool {
    [".p12", ".pfx", ".jks", ".keystore", ".der", ".key", ".keytab", ".gpg"]
        .iter()
        .any(|end| path.ends_with(end))
}

/// The start of such a file is much the same for all, so the sample is from the middle.
fn binary_key_sample(file_name: &str, bytes: &[u8]) -> Option<String> {
    let middle = bytes.len() / 2 / 3 * 3;
    let sample =
        bytes.get(middle..middle + BINARY_SAMPLE).filter(|_| is_binary_key_file(file_name))?;
    Some(STANDARD.encode(sample))
}

fn private_key_lines(text: &str) -> impl Iterator<Item = String> {
    // The first line of a key names its algorithm, and may be the same for a public key.
    let lines = PRIVATE_KEY
        .find_iter(text)
        .map(|key| KEY_LINE.captures_iter(key.as_str()).collect::<Vec<_>>());
    lines.flat_map(|lines| {
        let shared = usize::from(lines.len() > 2);
        lines.into_iter().skip(shared).map(|line| line[1].to_owned())
    })
}

fn passwords_in_addresses(text: &str) -> Vec<String> {
    let mut found: Vec<&str> = Vec::new();
    for password in
        LOGIN.captures_iter(text).filter_map(|login| login.get(2)).map(|password| password.as_str())
    {
        // In `https://host:8080/@scope`, what follows the colon is a port.
        let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        if !is_port {
            // The last `@` may belong to a second address, or to a query.
            found.extend([password, password.split('@').next().unwrap_or_default()]);
        }
    }
    let bare = BARE_LOGIN.captures_iter(text).filter_map(|login| login.get(1).or(login.get(2)));
    found.extend(bare.map(|password| password.as_str()));
    let users = TOKEN_AS_USER
        .captures_iter(text)
        .filter_map(|login| login.get(1))
        .map(|user| user.as_str());
    found.extend(users.filter(|user| !user.contains('.') && looks_random(user)));
    found.into_iter().flat_map(with_decoded).collect()
}

fn secrets_in_pair(pair: &Pair) -> Vec<String> {
    let name = Name::of(&pair.name);
    let value = ["Bearer ", "Basic ", "Token ", "base64:"]
        .iter()
        .find_map(|scheme| pair.value.strip_prefix(scheme))
        .unwrap_or(&pair.value);
    if let Some((_, address)) = value.split_once("://") {
        let is_public = matches!(name, Name::Public | Name::Label);
        return if is_public { Vec::new() } else { tokens_in_path(address) };
    }
    if !name.holds_secret(value) {
        return Vec::new();
    }
    let mut secrets = with_decoded(value);
    secrets.extend(password_in_basic_login(value));
    secrets
}

fn tokens_in_path(address: &str) -> Vec<String> {
    let path = address.split(['?', '#']).next().unwrap_or_default();
    let parts = path.split('/').skip(1);
    parts
        .filter(|part| part.len() >= SHORTEST_TOKEN_IN_PATH && looks_random(part))
        .map(str::to_owned)
        .collect()
}

/// Docker and npm keep `user:password` in base64.
fn password_in_basic_login(value: &str) -> Option<String> {
    let login = String::from_utf8(STANDARD.decode(value).ok()?).ok()?;
    Some(login.split_once(':')?.1.to_owned())
}

fn with_decoded(value: &str) -> Vec<String> {
    vec![value.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()]
}
