//! The screenshots that a review has left.

use std::fs;
use std::path::PathBuf;

use crate::Home;

/// One view of a page, without the change and with it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pictures {
    /// The check or page, and the viewport.
    pub name: String,
    pub before: Option<PathBuf>,
    pub after: PathBuf,
}

impl Home {
    /// The pictures of the review of `commit`, or with none named of the brief's last review. Those
    /// of checks come first, and within each check the phone's.
    pub fn pictures(&self, key: &str, commit: Option<&str>) -> Vec<Pictures> {
        let files = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten();
        let is_wanted = |name: &str| commit.is_none_or(|commit| commit.starts_with(name));
        let review = files(self.evidence(key))
            .filter(|dir| is_wanted(&dir.file_name().to_string_lossy()))
            .max_by_key(|dir| dir.metadata().and_then(|dir| dir.modified()).ok());
        let mut stems: Vec<(String, PathBuf)> = Vec::new();
        for file in review.into_iter().flat_map(|dir| files(dir.path())) {
            let name = file.file_name().to_string_lossy().into_owned();
            stems.extend(name.strip_suffix("-candidate.png").map(|it| (it.into(), file.path())));
        }
        stems.sort_by_key(|(stem, _)| {
            (stem.split('-').next().map(String::from), !stem.contains("-phone"), stem.clone())
        });
        let pair = |(stem, after): (String, PathBuf)| Pictures {
            name: stem.split_once('-').map_or("", |(_, name)| name).replace('-', " "),
            before: Some(after.with_file_name(format!("{stem}-control.png")))
                .filter(|file| file.exists()),
            after,
        };
        stems.into_iter().map(pair).collect()
    }
}
