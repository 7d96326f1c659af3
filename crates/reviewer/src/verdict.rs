//! What a review comes to, and how it reads. No I/O.

use relay_config::OnHold;

/// The most holds or failures that are listed one by one.
const LISTED: usize = 30;

/// What examining a candidate showed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ReviewFindings {
    /// One line each.
    pub failures: Vec<String>,
    pub holds: Vec<String>,
    /// What ran and what it showed, in paragraphs of markdown.
    pub notes: Vec<String>,
    /// The browser has looked at it.
    pub browsed: bool,
    /// A hold that `on_hold: flag` does not let through.
    pub must_wait: bool,
    /// A person objects on the pull request, which no approval in Relay overrides.
    pub objected: bool,
    /// The reviewing agent found each line of the Completion Signal met.
    pub confirmed: bool,
}

/// The reviewer's decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    /// It goes on, with these holds as flags.
    Pass(Vec<String>),
    Fail(String),
    Hold(Vec<String>),
}

/// A failure wins over any hold, and no approval lifts it.
pub(crate) fn decide(findings: &ReviewFindings, approved: bool, on_hold: OnHold) -> Decision {
    match (&findings.failures[..], on_hold) {
        ([only], _) => Decision::Fail(only.clone()),
        ([first, rest @ ..], _) => Decision::Fail(format!("{first} (and {} more)", rest.len())),
        _ if findings.objected => Decision::Hold(capped(&findings.holds)),
        _ if approved || findings.holds.is_empty() => Decision::Pass(Vec::new()),
        (_, OnHold::Flag) if !findings.must_wait => Decision::Pass(capped(&findings.holds)),
        _ => Decision::Hold(capped(&findings.holds)),
    }
}

/// The Review section. `signal` is the brief's Completion Signal.
pub(crate) fn section(findings: &ReviewFindings, decision: &Decision, signal: &[String]) -> String {
    let held = match decision {
        Decision::Fail(_) => "Besides the failure, a person would have to decide on:",
        Decision::Hold(_) => "Held, for a person to decide:",
        Decision::Pass(flags) if flags.is_empty() => "A person approved it in spite of:",
        Decision::Pass(_) => "Flagged, for a person to look at:",
    };
    let unproved = match decision {
        Decision::Fail(_) => &[],
        _ if findings.confirmed => &[],
        _ => signal,
    };
    let word = "These boxes of the Completion Signal rest on the executor's word alone, unless a check above shows them:";
    let lists = [list(held, &findings.holds), list(word, unproved)];
    findings
        .notes
        .iter()
        .cloned()
        .chain(lists.into_iter().flatten())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn list(heading: &str, lines: &[String]) -> Option<String> {
    let items: String = capped(lines).iter().map(|line| format!("\n- {line}")).collect();
    (!lines.is_empty()).then(|| format!("{heading}\n{items}"))
}

fn capped(lines: &[String]) -> Vec<String> {
    let more = (lines.len() > LISTED).then(|| format!("and {} more", lines.len() - LISTED));
    lines.iter().take(LISTED).map(|line| relay_protocol::one_line(line, 600)).chain(more).collect()
}
