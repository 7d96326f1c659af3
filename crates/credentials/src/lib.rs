//! Knows what credentials look like, and which variables hold them.
//!
//! It never does I/O, and so never asks a service whether a credential is valid.
//!
//! Start reading at [`find`], which searches a text for well-known forms. [`secrets_in_file`] picks
//! the credentials out of a private file, and [`Secret`] finds one of those in any encoding.

mod copied;
mod secret;

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub use crate::copied::{as_text, is_binary_key_file, secrets_in_file};
pub use crate::secret::{SearchedText, Secret};

/// The variables with which a program could push, merge, deploy or publish.
pub const VARIABLES: [&str; 20] = [
    "OVERNIGHT_DISCORD_WEBHOOK_URL",
    "OVERNIGHT_SLACK_WEBHOOK_URL",
    "OVERNIGHT_DIGEST_TOKEN",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "FORGEJO_TOKEN",
    "GITLAB_TOKEN",
    "NETLIFY_AUTH_TOKEN",
    "VERCEL_TOKEN",
    "VERCEL_AUTOMATION_BYPASS_SECRET",
    "NOMAD_TOKEN",
    "CLOUDFLARE_API_TOKEN",
    "CARGO_REGISTRY_TOKEN",
    "TWINE_PASSWORD",
    "GIT_ASKPASS",
    "SSH_ASKPASS",
    "VSCODE_GIT_IPC_HANDLE",
];

/// The credentials that have a recognizable form. Guessing by entropy would also match lockfiles
/// and hashes.
const KINDS: [(&str, &str); 13] = [
    (
        "a private key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[\sA-Za-z0-9:,-]|\\n){0,120}?[A-Za-z0-9+/]{40}[\sA-Za-z0-9+/=\\]*",
    ),
    ("a GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{50,})"),
    ("a GitLab token", r"\bglpat-[\w-]{20,}"),
    ("an AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("an Anthropic key", r"\bsk-ant-[a-z]+\d\d-[\w-]{30,}"),
    ("an OpenAI key", r"\bsk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48}\b)"),
    ("a Stripe live key", r"\b[sr]k_live_[A-Za-z0-9]{20,}"),
    ("a Slack token", r"\bxox[abeprs]-\d{8,}-[A-Za-z0-9-]{16,}"),
    ("a Slack webhook", r"hooks\.slack\.com/services/T\w{8,}/B\w{8,}/\w{20,}"),
    ("a Discord webhook", r"discord(?:app)?\.com/api/webhooks/\d{15,}/[\w-]{50,}"),
    ("a package registry's token", r"\b(?:npm_[A-Za-z0-9]{36}\b|pypi-AgE[\w-]{50,})"),
    ("a Netlify token", r"\bnf[pcoub]_[A-Za-z0-9]{36}\b"),
    ("a SendGrid key", r"\bSG\.[\w-]{22}\.[\w-]{43}\b"),
];

static ANY: LazyLock<Regex> = LazyLock::new(|| {
    let groups = KINDS.map(|(_, pattern)| format!("({pattern})")).join("|");
    Regex::new(&format!("(?-u){groups}")).expect("the patterns are valid")
});

/// A credential in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found<'a> {
    pub kind: &'static str,
    pub text: &'a str,
    /// Counted from 1.
    pub line: usize,
}

/// The credentials in `text`: those of a known form, and each of the `known` values.
pub fn find<'a>(text: &'a str, known: &[String]) -> Vec<Found<'a>> {
    let at = |kind, start: usize, found| Found {
        kind,
        text: found,
        line: text[..start].matches('\n').count() + 1,
    };
    let by_form = ANY.captures_iter(text).filter_map(|groups| {
        let found = groups.get(0).filter(|found| !is_placeholder(found.as_str()))?;
        let (kind, _) = KINDS[groups.iter().skip(1).position(|group| group.is_some())?];
        Some(at(kind, found.start(), found.as_str()))
    });
    let by_value = known.iter().filter_map(|value| text.match_indices(value.as_str()).next());
    by_form
        .chain(by_value.map(|(start, found)| at("the value of one of your secrets", start, found)))
        .collect()
}

/// `text` with each credential of a known form replaced by `[secret]`.
pub fn redact(text: &str) -> String {
    let hide = |groups: &Captures| {
        if is_placeholder(&groups[0]) { groups[0].to_owned() } else { "[secret]".into() }
    };
    ANY.replace_all(text, hide).into_owned()
}

/// What to hide in any text that is shown, for the credentials in these files, each given by its
/// path and content.
pub fn values_to_hide(files: &[(String, Vec<u8>)]) -> Vec<String> {
    let values = files.iter().flat_map(|(path, bytes)| secrets_in_file(path, bytes));
    values
        .flat_map(|value| Secret::new(&value).forms_to_hide().cloned().collect::<Vec<_>>())
        .collect()
}

/// Whether it is the kind of example that manuals print.
fn is_placeholder(text: &str) -> bool {
    let lower = text.to_lowercase();
    !text.starts_with('-')
        && ["example", "xxxxxx", "000000", "your"].iter().any(|word| lower.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_forms_are_found_and_examples_and_hashes_are_not() {
        // Put together here, so that this file holds none.
        let random = |length: usize| "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8".repeat(4)[..length].to_owned();
        let key = format!("-----BEGIN RSA PRIVATE {}-----", "KEY");
        for (kind, secret) in [
            ("a GitHub token", format!("ghp_{}", random(36))),
            ("an AWS access key", format!("AKIA{}", random(16).to_uppercase())),
            ("an Anthropic key", format!("sk-ant-api03-{}", random(90))),
            ("a Stripe live key", format!("sk_live_{}", random(24))),
            ("a private key", format!("{key}\r\n{}", random(64))),
            ("a private key", format!("{key}\\n{}", random(64))),
        ] {
            let text = format!("é\nkey = \"{secret}\"\n");
            assert_eq!(find(&text, &[]), [Found { kind, text: &secret, line: 2 }]);
            assert_eq!(redact(&text), "é\nkey = \"[secret]\"\n");
        }
        for harmless in [
            format!("AKIAIOSFODNN7{}", "EXAMPLE"),
            format!("ghp_{}", "x".repeat(36)),
            format!("sk_test_{}", random(24)),
            format!("integrity sha512-{}", random(86)),
            format!("if pem.starts_with(\"{key}\") {{"),
        ] {
            assert_eq!((find(&harmless, &[]), redact(&harmless)), (vec![], harmless.clone()));
        }
        assert_eq!(find("a\nb hunter2-hunter2", &["hunter2-hunter2".into()])[0].line, 2);
    }
}
