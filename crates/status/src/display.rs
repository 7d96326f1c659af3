//! The overview as a person reads it.

use std::fmt::{self, Display, Formatter};

use relay_alerts::Level;
use relay_protocol::Spent;
use relay_role::local_time;

use crate::overview::RoleRow;
use crate::rows::{BriefRow, DoneRow};
use crate::words::{BOLD, RED, YELLOW, cost, dollars, fit, paint, since, table};
use crate::{OverallState, Overview, RollUp};

const TITLE_WIDTH: usize = 36;

impl Display for Overview {
    /// It has no line break at its end, and colour only where standard output wants it.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let style = match self.state {
            OverallState::Dead | OverallState::Frozen | OverallState::Unknown => RED,
            OverallState::Halted | OverallState::Stopped | OverallState::NotRunning => YELLOW,
            OverallState::Working | OverallState::Idle | OverallState::Waiting => BOLD,
        };
        f.write_str(&paint(&self.headline, style))?;
        if let Some(error) = &self.remote.error {
            let knowledge = match self.remote.fetched {
                Some(time) => format!("the paperwork shown is {} old", since(time, self.time)),
                None => "the queue is not known".into(),
            };
            write!(f, "\nThe remote did not answer, so {knowledge}: {error}")?;
        }
        let problems = self.problems.iter().flat_map(|problem| {
            problem.to_string().replace('\n', "\n  ").lines().map(str::to_owned).collect::<Vec<_>>()
        });
        section(f, "Briefs", self.brief_lines())?;
        section(f, "Cannot be taken", problems.collect())?;
        section(
            f,
            "Recently done",
            table(&self.done.iter().map(|row| self.done_cells(row)).collect::<Vec<_>>()),
        )?;
        section(f, "Open alerts", self.alert_lines())?;
        section(
            f,
            "Roles",
            table(&self.roles.iter().map(|role| self.role_cells(role)).collect::<Vec<_>>()),
        )?;
        write!(f, "\n\n{}", table(&self.footer()).join("\n"))?;
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        let last: Vec<String> =
            warnings.chain(self.next.iter().map(|next| format!("Next: {next}"))).collect();
        if last.is_empty() { Ok(()) } else { write!(f, "\n\n{}", last.join("\n")) }
    }
}

fn section(f: &mut Formatter<'_>, title: &str, lines: Vec<String>) -> fmt::Result {
    if lines.is_empty() { Ok(()) } else { write!(f, "\n\n{title}\n  {}", lines.join("\n  ")) }
}

impl Overview {
    fn brief_lines(&self) -> Vec<String> {
        let cells = |row: &BriefRow| {
            let mut cells = row.cells(self.time, TITLE_WIDTH);
            cells.insert(2, row.status.into());
            let next = row.next.as_ref().map(|next| format!(" (`{next}`)")).unwrap_or_default();
            cells.push(format!("{}{next}", row.detail));
            cells
        };
        let mut lines = table(&self.briefs.iter().flatten().map(cells).collect::<Vec<_>>());
        lines.extend(self.drafts.iter().map(|path| format!("{path} is a DRAFT")));
        lines
    }

    fn done_cells(&self, row: &DoneRow) -> Vec<String> {
        vec![
            row.id.as_ref().map(|id| format!("#{id}")).unwrap_or_default(),
            fit(&row.title, TITLE_WIDTH),
            row.ended.map(|time| format!("{} ago", since(time, self.time))).unwrap_or_default(),
            cost(Spent { usd: row.usd, estimated: row.estimated, ..Spent::default() }),
            if row.attention { format!("LOOK: {}", row.reason) } else { row.reason.clone() },
        ]
    }

    fn alert_lines(&self) -> Vec<String> {
        let rows = self.alerts.iter().map(|alert| {
            let level = if alert.level == Level::Urgent { "URGENT" } else { "normal" };
            vec![level.into(), local_time(alert.since), alert.text.clone()]
        });
        table(&rows.collect::<Vec<_>>())
    }

    fn role_cells(&self, role: &RoleRow) -> Vec<String> {
        let doing = role.doing.as_deref().unwrap_or_default();
        let pid = role.pid.unwrap_or_default();
        let ago = role.seen.map(|time| since(time, self.time)).unwrap_or_default();
        let (state, detail) = match role.state {
            "running" => ("running", doing.into()),
            "frozen" => ("FROZEN", format!("process {pid}, last seen {ago} ago: {doing}")),
            "dead" => ("DEAD", format!("last seen {ago} ago: {doing}")),
            "left" if role.follow => ("not running", format!("ended {ago} ago")),
            "left" => ("not running", format!("last pass {ago} ago: {doing}")),
            _ => ("never ran", String::new()),
        };
        vec![role.name.into(), state.into(), detail]
    }

    fn footer(&self) -> Vec<Vec<String>> {
        let slot = match &self.slot {
            Some(slot) => {
                let verdicts = [("review", &slot.review), ("canary", &slot.canary)];
                let said = verdicts
                    .iter()
                    .filter_map(|(name, verdict)| Some(format!("; {name} {}", verdict.as_ref()?)));
                let due =
                    slot.due.map(|due| format!(", due by {}", local_time(due))).unwrap_or_default();
                format!("#{} is with {}{due}{}", slot.brief, slot.turn, said.collect::<String>())
            }
            None if self.briefs.is_none() => "not known".into(),
            None => "free".into(),
        };
        let limit =
            self.spend.limit.map(|limit| format!(" of {}", dollars(limit))).unwrap_or_default();
        let known = format!("{}{limit}", dollars(self.spend.usd));
        let spent = match self.spend.complete {
            true => known,
            false if self.spend.usd > 0.0 => format!("unknown, at least {known}"),
            false => "unknown".into(),
        };
        let backup = self
            .last_backup
            .map_or("none yet".into(), |time| format!("{} ago", since(time, self.time)));
        let halts = self.halts.iter().map(|halt| ("Halt", halt.clone()));
        let rest = [
            ("Slot", slot),
            ("Spent today", spent),
            ("Outbox", format!("{} undelivered", self.outbox.depth)),
            ("Last backup", backup),
            ("Home", self.home.clone()),
        ];
        let roll_up = self.roll_up.iter().map(|RollUp { branch, base, .. }| {
            ("To merge", format!("{branch} has changes that {base} lacks"))
        });
        halts.chain(roll_up).chain(rest).map(|(name, value)| vec![name.into(), value]).collect()
    }
}
