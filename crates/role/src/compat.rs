//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

#[deprecated(note = "renamed to `PassContext`")]
pub type Shift<'a> = crate::PassContext<'a>;

#[deprecated(note = "renamed to `NextWake`")]
pub type Rest = crate::NextWake;

impl crate::PassContext<'_> {
    #[deprecated(note = "renamed to `record_event`")]
    pub fn tell(&self, kind: &str, brief: Option<&dyn std::fmt::Display>, text: &str) {
        self.record_event(kind, brief, text);
    }
}
