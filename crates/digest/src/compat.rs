//! The forms of a digest that has no cards. [`Morning`] has the same methods, and shows more.

use anyhow::Result;
use relay_project::Project;

use crate::{Digest, Morning};

impl Digest {
    /// Adds a repository, as of its last fetch.
    pub fn add_project(&mut self, project: &Project) -> Result<()> {
        let mut morning = Morning::from(std::mem::take(self));
        let added = morning.add_project(project, None);
        *self = morning.digest;
        added.map(drop)
    }

    pub fn headline(&self) -> String {
        Morning::from(self.clone()).headline()
    }

    pub fn text(&self) -> String {
        Morning::from(self.clone()).text()
    }

    pub fn markdown(&self) -> String {
        Morning::from(self.clone()).markdown()
    }

    pub fn html(&self) -> String {
        Morning::from(self.clone()).html()
    }
}
