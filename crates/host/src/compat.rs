//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

#[deprecated(note = "renamed to `PreviewAccess`")]
pub type Door = crate::PreviewAccess;

#[deprecated(note = "renamed to `check_access`")]
pub fn knock(config: &relay_config::Config, address: &str) -> anyhow::Result<crate::PreviewAccess> {
    crate::check_access(config, address)
}
