//! `relay add`: drops one brief into the checkout's queue.

use std::io::{self, Read};

use anyhow::{Result, ensure};
use relay_project::Project;
use relay_protocol::{Brief, MAX_BRIEF, QUEUE, one_line, slug};

use crate::cli::AddArgs;
use crate::exit::{Exit, Failure, Usage};
use crate::{say, templates};

pub(crate) fn add(project: &Project, args: &AddArgs) -> Exit {
    say(&drop_brief(project, &text(&args.text).usage()?, args)?)
}

/// Writes the drop, and returns what to tell the owner.
pub(crate) fn drop_brief(project: &Project, text: &str, args: &AddArgs) -> Result<String, Failure> {
    let title = title(text);
    // The time keeps briefs in the order of their adding, and keeps a new one from passing for an
    // edit.
    let name = format!("{}-{}", chrono::Utc::now().format("%Y%m%d-%H%M%S%3f"), slug(&title));
    let path = format!("{QUEUE}/{}.md", name.trim_end_matches('-'));
    let source = match args.draft {
        true => project.template("brief.md")?.unwrap_or_else(|| templates::BRIEF.into()),
        false => format!("{}\n## The work\n\n{text}\n", header(args)),
    };
    let mut brief = Brief::parse(&path, source.as_bytes()).usage()?;
    brief.title = title;
    if args.draft {
        brief.status = relay_protocol::Status::Draft;
    }
    relay_home::write_file(&project.checkout.join(&path), brief.text().as_bytes())?;
    let running = relay_process::Lock::is_held(project.home.lock("watch"));
    Ok(match args.draft {
        true => format!("Wrote {path}. Fill it in, then change DRAFT to OPEN."),
        false if running => format!("Queued {path}. Relay is running, and takes it in now."),
        false => format!("Queued {path}. `relay run` builds it."),
    })
}

/// The words of the command line, or for `-` standard input.
pub(crate) fn words(words: &[String]) -> Result<String> {
    match words.join(" ") {
        dash if dash == "-" => Ok(io::read_to_string(io::stdin().take(MAX_BRIEF as u64 + 1))?),
        text => Ok(text),
    }
}

/// The same, as the text of a brief.
pub(crate) fn text(arguments: &[String]) -> Result<String> {
    checked(&words(arguments)?)
}

/// The text without the space around it, unless it cannot be a brief.
pub(crate) fn checked(text: &str) -> Result<String> {
    ensure!(
        text.len() <= MAX_BRIEF,
        "the text is over 1 MB\nhint: shorten it, or commit the material and point to it"
    );
    let text = text.trim_start_matches('\u{feff}').trim();
    ensure!(
        !text.is_empty(),
        "the brief is empty\nhint: say, in quotes, what should be true afterwards, and why"
    );
    Ok(text.into())
}

/// The first line, cut at a word.
pub(crate) fn title(text: &str) -> String {
    let line = one_line(
        text.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']),
        usize::MAX,
    );
    match line.char_indices().nth(72) {
        Some((end, _)) => {
            format!("{}…", line[..end].rsplit_once(' ').map_or(&line[..end], |(words, _)| words))
        }
        None => line,
    }
}

fn header(args: &AddArgs) -> String {
    let blockers: Vec<String> = args.blocked_by.iter().map(|id| format!("#{id}")).collect();
    let lines = [
        ("Kind", args.kind.clone().unwrap_or_default()),
        ("Model", args.model.clone().unwrap_or_default()),
        ("Blocked-by", blockers.join(", ")),
        ("Owns", args.owns.join(", ")),
    ];
    let set = lines.into_iter().filter(|(_, value)| !value.is_empty());
    set.map(|(name, value)| format!("{name}: {}\n", one_line(&value, usize::MAX)))
        .fold("Status: OPEN\n".into(), |all, line| all + &line)
}
