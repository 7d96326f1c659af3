//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

use crate::Caller;

#[deprecated(note = "use `reason_to_deny`")]
pub fn judge_event(event: &[u8], in_build: bool) -> anyhow::Result<Option<String>> {
    crate::reason_to_deny(event, if in_build { Caller::InBuild } else { Caller::OutsideBuild })
}
