//! A project's first relay.yaml.

use crate::{Conventions, Survey};

const REST: &str = r#"
# integrate: reviewed changes collect on relay/integrated, and you merge that in the morning.
# Auto-revert needs `deliver: merge`, which lands them on the base, and `canary.probes`.
deliver: integrate

budget:
  usd_per_brief: 10
  usd_per_day: 50
  deploys_per_day: 20

# What production looks like when it is right, and where it shows the live commit's id.
# canary:
#   probes:
#     - {url: "https://example.com/", contains: 'id="app"'}
#     - {page: "https://example.com/"}
#   revision: {url: "https://example.com/version.txt"}

# Where to reach you when something needs a person. Also slack, discord, email, webhook and command.
# alerts:
#   - {ntfy: "https://ntfy.sh/${NTFY_TOPIC}"}
"#;

/// The lines of relay.yaml that have the repository's git hooks run.
pub const HOOKS_TEXT: &str =
    "\n# The repository's pre-commit and commit-msg hooks see each change.\nhooks: run\n";

/// The lines of relay.yaml that name an agent other than Claude Code.
pub fn agent_text(provider: &str, command: Option<&str>) -> String {
    let command = command.map(|command| format!(", command: {}", scalar(command)));
    format!(
        "\n# The agent that builds each brief.\nagent: {{provider: {provider}{}}}\n",
        command.unwrap_or_default()
    )
}

/// The lines of relay.yaml that ask for proof. `report` is the JUnit XML that `test` writes.
pub fn proof_text(report: Option<&str>) -> String {
    let report = match report {
        Some(report) => format!("test_report: {}", scalar(report)),
        None => "# test_report: junit.xml".into(),
    };
    format!(
        "\n# A change needs a test or a browser check that fails without it. Also: report, off.\n\
         proof: require\n\
         # The JUnit XML that `test` writes. With it Relay names tests, and sees when fewer run.\n\
         {report}\n"
    )
}

/// The lines of relay.yaml that turn the sandbox on. `hosts` are those that packages come from.
pub fn sandbox_text(hosts: &[String]) -> String {
    let value = match hosts {
        [] => " true".into(),
        _ => {
            format!("\n  allow: {}", serde_json::Value::from(hosts).to_string().replace(',', ", "))
        }
    };
    format!(
        "\n# Agents and their code reach only their worktree, the model and the package registries.\n\
         # `allow`, `read` and `write` under this key let more in.\nsandbox:{value}\n"
    )
}

/// The lines of relay.yaml that keep these conventions. Empty if there are none.
pub fn messages_text(conventions: Conventions) -> String {
    let mut settings = Vec::new();
    if conventions.conventional {
        settings.push("style: conventional");
    }
    if conventions.sign_off {
        settings.push("sign_off: true");
    }
    if settings.is_empty() {
        return String::new();
    }
    format!(
        "\n# Relay words its commits as this repository does.\nmessages: {{{}}}\n",
        settings.join(", ")
    )
}

/// A short, commented relay.yaml. `paperwork` is its branch, where that is not the base.
pub fn settings_text(survey: &Survey, base: &str, paperwork: Option<&str>) -> String {
    // Relay fills in `${NAME}` everywhere but in commands.
    let name = |text: &str| scalar(&text.replace("${", "$${"));
    let command = |key: &str, found: &Option<String>, example: &str| match found {
        Some(command) => format!("{key}: {}\n", scalar(command)),
        None => format!("# {key}: {example}\n"),
    };
    let mut text = format!("# Relay's settings. Every key is optional.\nbase: {}\n", name(base));
    text.extend(survey.forge.iter().map(|forge| format!("forge: {}\n", name(forge))));
    if let Some(branch) = paperwork {
        text += &format!(
            "# The branch that holds the queue and the two status files.\npaperwork: {}\n",
            name(branch)
        );
    }
    text += "\n# Run in each worktree: the first prepares it, and the second must pass before a change lands.\n";
    text += &command("setup", &survey.setup, "./install-dependencies");
    text += &command("test", &survey.test, "./run-tests");
    if !survey.copy.is_empty() {
        let files: Vec<_> = survey.copy.iter().map(|file| name(file)).collect();
        text += &format!(
            "# Ignored files that each worktree gets. The agent can read them.\ncopy:\n  - {}\n",
            files.join("\n  - ")
        );
    }
    text += "\n# Serves the site on $PORT, for the checks in a real browser.\n";
    text += &match &survey.serve {
        Some(serve) if crate::frameworks::builds(serve) => {
            format!("review:\n  serve: {}\n  serve_timeout: 10m\n  pages: [/]\n", scalar(serve))
        }
        Some(serve) => format!("review:\n  serve: {}\n  pages: [/]\n", scalar(serve)),
        None => "# review:\n#   serve: python3 -m http.server $PORT --bind 127.0.0.1\n".to_owned(),
    };
    text + REST
}

/// `text` as YAML: bare where that is sure to mean the same, else as a JSON string, which YAML
/// reads too.
fn scalar(text: &str) -> String {
    let is_bare =
        text.trim_start_matches(['.', '/']).starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || " ./-_$&=".contains(c))
            && !text.ends_with(' ')
            && !["null", "true", "false", "yes", "no", "on", "off", "y", "n", ".inf", ".nan"]
                .contains(&&*text.to_lowercase());
    if is_bare { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}
