//! Copies objects between repositories without running anything in the one that is read.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use relay_git::{Git, Oid, PACK_FROM};

/// Overrides the user's settings that would hide a change or refuse a file, and flushes what is
/// written.
const SETTINGS: &str = "'core.splitIndex=false' 'core.untrackedCache=false' 'core.sparseCheckout=false' \
    'core.ignoreStat=false' 'core.trustctime=true' 'core.checkStat=default' 'core.safecrlf=false' \
    'submodule.recurse=false' 'i18n.commitEncoding=UTF-8' 'core.fsync=committed' 'core.fsyncMethod=batch'";

/// The same repository, with the settings that saving work needs.
pub fn careful(git: &Git) -> Git {
    git.with_env("GIT_CONFIG_PARAMETERS", SETTINGS)
}

/// The same repository, also reading the objects in the folder `objects`.
pub fn borrowing(git: &Git, objects: &Path) -> Git {
    // Quoted, since a colon would otherwise end the path.
    let path = objects.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
    git.with_env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{path}\""))
}

/// Lists what `tips` reach and `known` do not, as lines of id and name. It fails if an object is
/// missing.
pub fn reach(git: &Git, tips: &[Oid], known: &[Oid]) -> Result<String> {
    let input = lines(tips.iter().cloned().chain(known.iter().map(|id| format!("^{id}"))));
    Ok(git.feed(&["rev-list", "--objects", "--stdin"], input.as_bytes())?.text())
}

/// Copies from the folder `objects` those of a [`reach`] listing that the bare repository `into`
/// lacks.
pub fn copy<'a>(into: &Git, objects: &Path, listing: &'a str) -> Result<()> {
    if listing.is_empty() {
        return Ok(());
    }
    let id = |line: &'a str| line.split(' ').next().unwrap_or_default();
    let missing: HashSet<&str> =
        into.missing(listing.lines().map(id).collect())?.into_iter().collect();
    let wanted = lines(listing.lines().filter(|line| missing.contains(id(line))));
    let both = borrowing(into, objects);
    if missing.len() >= PACK_FROM {
        both.feed(
            &["pack-objects", "--quiet", "--delta-base-offset", "objects/pack/pack"],
            wanted.as_bytes(),
        )?;
    } else if !missing.is_empty() {
        let pack = both.feed(&["pack-objects", "--quiet", "--stdout"], wanted.as_bytes())?;
        into.feed(&["unpack-objects", "-q"], &pack.stdout)?;
    }
    Ok(())
}

/// The id and type of each name that stands for an object; the others are left out.
pub fn resolve(
    git: &Git,
    names: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Vec<(Oid, String)>> {
    let found = git
        .feed(&["cat-file", "--batch-check=%(objectname) %(objecttype)"], lines(names).as_bytes())?
        .text();
    let pairs = found.lines().filter_map(|line| line.split_once(' '));
    let real = pairs.filter(|(_, kind)| matches!(*kind, "commit" | "tree" | "blob" | "tag"));
    Ok(real.map(|(id, kind)| (id.into(), kind.into())).collect())
}

/// The words of a text that have the form of a full object id.
pub fn ids_in(text: &[u8]) -> Vec<Oid> {
    let words = text.split(u8::is_ascii_whitespace);
    let ids = words
        .filter(|word| matches!(word.len(), 40 | 64) && word.iter().all(u8::is_ascii_hexdigit));
    ids.map(|id| String::from_utf8_lossy(id).into_owned()).collect()
}

/// Each item on a line of its own.
pub fn lines(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().fold(String::new(), |text, item| text + item.as_ref() + "\n")
}

/// The name of the hash function that made an id.
pub fn format_of(id: &str) -> &'static str {
    if id.len() == 64 { "sha256" } else { "sha1" }
}
