//! `relay tickets`, with a scripted agent and with the real Codex and pi, and the contract that
//! it shares with every other source of briefs.

mod command_line;
mod contract;
mod graph;
mod providers;

use relay_testkit::Night;

/// A repository with no remote, on the branch `work`, that ignores `.scratch/`.
fn night(settings: &str) -> Night {
    let night = Night::without_remote(settings);
    night.write(".gitignore", ".scratch/\n");
    night.sh("git add -A; git commit -qm Ignore; git switch -qc work");
    night.write(".scratch/shop/spec.md", "# Shop\n\nThe spec's own words.\n");
    night
}

fn text(title: &str, blockers: &str) -> String {
    format!(
        "\u{feff}# {title}\r\n\r\n**Status:** ready-for-agent (for now)\r\n\r\n**Blocked by:** {blockers}\r\n\r\n- [ ] It works"
    )
}

fn ticket(night: &Night, stem: &str, blockers: &str) {
    night.write(&format!(".scratch/shop/issues/{stem}.md"), text(stem, blockers));
}

/// The numbers of the tickets whose files say done.
fn done(night: &Night) -> String {
    night.sh("cd .scratch/shop/issues; grep -l 'Status:.. done' * | cut -d- -f1 | xargs")
}
