//! `relay drill`: proves on this machine, in scratch repositories, that each guard fires and lets
//! good work through.

mod drills;
mod sandbox;
mod scratch;

use std::thread;

use anyhow::anyhow;
use relay_role::Signals;

use self::drills::DRILLS;
use self::sandbox::SANDBOX_DRILLS;
use self::scratch::ScratchWorld;
use crate::exit::{Exit, TROUBLE};
use crate::say;

pub(crate) fn drill() -> Exit {
    let signals = Signals::catch()?;
    say("Each guard is set off in a scratch repository, beside a control that must pass.")?;
    say("The agent is a script; nothing of yours is touched, and no alert is sent.\n")?;
    let mut all = DRILLS.to_vec();
    match relay_sandbox::check() {
        Ok(_) => all.extend(SANDBOX_DRILLS),
        Err(error) => drop(say(&format!("skip  {:<16} {error:#}", "sandbox"))?),
    }
    let mut failed = 0;
    // Two at a time: more would make a slow machine look like a hung agent.
    for pair in all.chunks(2) {
        let results: Vec<_> = thread::scope(|scope| {
            let start = |(_, drill): &(&str, drills::Drill)| {
                let drill = *drill;
                let signals = &signals;
                scope.spawn(move || ScratchWorld::new(signals).and_then(|world| world.run(drill)))
            };
            let running: Vec<_> = pair.iter().map(start).collect();
            running
                .into_iter()
                .map(|drill| drill.join().unwrap_or_else(|_| Err(anyhow!("it crashed"))))
                .collect()
        });
        if let Some(code) = signals.exit_code() {
            return Ok(code);
        }
        for ((name, _), result) in pair.iter().zip(results) {
            failed += usize::from(result.is_err());
            say(&match result {
                Ok(report) => {
                    format!(
                        "ok    {name:<16} {}\n{:23}control: {}",
                        report.fired, "", report.control
                    )
                }
                Err(error) => {
                    format!("FAIL  {name:<16} {}", format!("{error:#}").replace('\n', "\n      "))
                }
            })?;
        }
    }
    match failed {
        0 => say("\nEvery guard fired, and every control passed."),
        _ => say(&format!(
            "\n{failed} failed. Do not leave Relay alone on this machine until they pass."
        ))
        .map(|_| TROUBLE),
    }
}
