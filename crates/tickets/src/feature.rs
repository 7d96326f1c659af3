//! Reads a feature's folder.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use relay_protocol::natural_order;

use crate::Ticket;

/// The folder of the features, at the top of a checkout.
pub const SCRATCH: &str = ".scratch";
/// A ticket and its spec must fit into one brief.
const MAX_FILE: u64 = 400_000;

/// The tickets of one feature.
#[derive(Clone, Debug, Default)]
pub struct Feature {
    pub name: String,
    pub dir: PathBuf,
    /// In the order of their numbers.
    pub tickets: Vec<Ticket>,
    /// The name of each file that is not read as a ticket, and why.
    pub unread: Vec<(String, String)>,
}

/// The features that have a folder of tickets.
pub fn features(checkout: &Path) -> Vec<Feature> {
    let scratch = checkout.join(SCRATCH);
    names(&scratch)
        .into_iter()
        .filter(|name| scratch.join(name).join("issues").is_dir())
        .map(|name| Feature::read(&scratch, name))
        .collect()
}

impl Feature {
    fn read(scratch: &Path, name: String) -> Self {
        let mut feature = Self { dir: scratch.join(&name), name, ..Self::default() };
        for file in names(&feature.dir.join("issues")) {
            let stem = file
                .rsplit_once('.')
                .filter(|(_, kind)| kind.eq_ignore_ascii_case("md"))
                .map(|(stem, _)| stem);
            let Some(stem) =
                stem.filter(|stem| !stem.starts_with('.') && !stem.eq_ignore_ascii_case("readme"))
            else {
                continue;
            };
            match read_text(&feature.dir.join("issues").join(&file))
                .map(|text| Ticket::read(stem, &text))
            {
                Ok(Some(ticket)) => feature.tickets.push(ticket),
                Ok(None) => feature.unread.push((
                    file,
                    "its name does not start with a number; rename it, as in 01-slug.md".into(),
                )),
                Err(error) => feature.unread.push((file, error.to_string())),
            }
        }
        feature
    }

    /// The name and the text of `spec.md`, or else of `PRD.md`.
    pub fn spec(&self) -> io::Result<Option<(String, String)>> {
        let names = names(&self.dir);
        let name = ["spec.md", "prd.md"]
            .iter()
            .find_map(|wanted| names.iter().find(|name| name.eq_ignore_ascii_case(wanted)));
        name.map(|name| Ok((name.clone(), read_text(&self.dir.join(name))?))).transpose()
    }

    /// The file of one of its tickets.
    pub fn file(&self, stem: &str) -> PathBuf {
        let issues = self.dir.join("issues");
        let name = names(&issues).into_iter().find(|name| {
            name.strip_prefix(stem).is_some_and(|kind| kind.eq_ignore_ascii_case(".md"))
        });
        issues.join(name.unwrap_or_else(|| format!("{stem}.md")))
    }
}

fn names(dir: &Path) -> Vec<String> {
    let mut names: Vec<String> = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into())
        .collect();
    names.sort_by(|a, b| natural_order(a, b));
    names
}

fn read_text(file: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if fs::File::open(file)?.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
        return Err(io::Error::other("it is over 400 kB; shorten it"));
    }
    String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| io::Error::other("it is not UTF-8; save it as UTF-8"))
}
