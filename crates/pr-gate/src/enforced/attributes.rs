//! Which edits of a `.gitattributes` change how files are stored or merged. No I/O.

/// What is wrong with the edit, if anything. Putting more files into Git LFS, or marking them
/// binary, is harmless.
pub(super) fn objection(before: &str, after: &str) -> Option<String> {
    let old = settings(before);
    let new = settings(after);
    if let Some((pattern, attribute)) = old.iter().find(|setting| !new.contains(setting)) {
        return Some(format!("no longer has `{attribute}` for {pattern}"));
    }
    let is_harmless = |attribute: &str| {
        ["filter=lfs", "merge=lfs", "merge=binary", "-merge"].contains(&attribute)
    };
    let (pattern, attribute) =
        new.iter().find(|setting| !old.contains(setting) && !is_harmless(setting.1))?;
    Some(format!("gains `{attribute}` for {pattern}"))
}

/// Each pattern with each of its `filter` and `merge` attributes.
fn settings(text: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    for line in crate::diff::lines(text).into_iter().filter(|line| !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        let Some(pattern) = words.next() else { continue };
        for attribute in words {
            let name = attribute.trim_start_matches(['-', '!']).split('=').next();
            if matches!(name, Some("filter" | "merge")) {
                found.push((pattern, attribute));
            }
        }
    }
    found
}
