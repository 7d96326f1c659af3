//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

impl crate::Project {
    #[deprecated(note = "renamed to `set_alarms`")]
    pub fn sound(&self, family: &str, alarms: &[crate::Alarm]) -> anyhow::Result<()> {
        self.set_alarms(family, alarms)
    }
}
