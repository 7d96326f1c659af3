//! How the globs under `scope` match paths.

use globset::{GlobBuilder, GlobMatcher};

/// Whether a pattern tells upper case from lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LetterCase {
    Exact,
    Ignored,
}

/// A glob, which also covers all below a folder that it names outright.
#[derive(Clone, Debug)]
pub struct Pattern(Vec<GlobMatcher>);

impl Pattern {
    pub fn new(glob: &str, case: LetterCase) -> Self {
        let name = glob.trim_end_matches('/');
        let mut globs = vec![name.to_owned()];
        let last_part = name.rsplit('/').next().unwrap_or(name);
        // `src/*` must not reach into `src/a/`, as it would if it were taken for a folder.
        if glob.ends_with('/') || !last_part.contains(['*', '?']) {
            globs.push(format!("{name}/**"));
        }
        // Brackets may be part of a name, as in the route `app/[id]`, so match them literally too.
        if name.contains('[') {
            let literal = name.replace('[', "\\[").replace(']', "\\]");
            globs.extend([format!("{literal}/**"), literal]);
        }
        let build = |glob: &String| {
            GlobBuilder::new(glob)
                .literal_separator(true)
                .empty_alternates(true)
                .case_insensitive(case == LetterCase::Ignored)
                .build()
        };
        Self(globs.iter().flat_map(build).map(|glob| glob.compile_matcher()).collect())
    }

    pub fn covers(&self, path: &str) -> bool {
        self.0.iter().any(|glob| glob.is_match(path))
    }
}
