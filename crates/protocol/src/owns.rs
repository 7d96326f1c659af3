//! Whether two briefs claim the same files.

/// More alternatives than this in one glob are taken to match anything.
const MAX_ALTERNATIVES: usize = 64;

/// Whether any path could match a glob of each list. When in doubt, it could.
pub fn owns_overlap(a: &[String], b: &[String]) -> bool {
    let simple_patterns =
        |globs: &[String]| globs.iter().flat_map(|glob| simple_patterns(glob)).collect::<Vec<_>>();
    let a = simple_patterns(a);
    let b = simple_patterns(b);
    a.iter().any(|a| b.iter().any(|b| can_both_match(a, b)))
}

/// Patterns of characters, `?` and `*` that together match all that the glob does. Their `*`
/// crosses folders.
fn simple_patterns(glob: &str) -> Vec<Vec<char>> {
    // A Mac's disk ignores letter case.
    let glob = glob.trim().to_lowercase().replace('\\', "");
    if glob.is_empty() {
        return Vec::new();
    }
    let mut simple_patterns = Vec::new();
    for glob in alternatives(glob) {
        let path = glob.trim_start_matches("./").trim_matches('/').replace("**/", "*");
        // Brackets may be a character class, or part of the name as in `app/[id]`. `*` covers both.
        let path = match (path.find('['), path.rfind(']')) {
            (Some(open), Some(close)) if open < close => {
                format!("{}*{}", &path[..open], &path[close + 1..])
            }
            _ if path.is_empty() || path == "." => "*".into(),
            _ => path,
        };
        let name = glob.rsplit('/').next().unwrap_or_default();
        if !(name.contains('*') && name.contains('.')) {
            simple_patterns.push(format!("{path}/*").chars().collect());
        }
        simple_patterns.push(path.chars().collect());
    }
    simple_patterns
}

/// The globs that `{a,b}` stands for.
fn alternatives(glob: String) -> Vec<String> {
    let mut pending = vec![glob];
    let mut plain = Vec::new();
    while let Some(glob) = pending.pop() {
        match glob.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)))
        {
            Some(((before, choices), after)) => {
                pending.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
            }
            None => plain.push(glob),
        }
        if pending.len() + plain.len() > MAX_ALTERNATIVES {
            return vec!["*".into()];
        }
    }
    plain
}

/// Whether some text matches both: `reached[i][j]` says that one matches the first `i` of `a` and
/// `j` of `b`.
fn can_both_match(a: &[char], b: &[char]) -> bool {
    let mut reached = vec![vec![false; b.len() + 2]; a.len() + 2];
    reached[0][0] = true;
    for i in 0..=a.len() {
        for j in 0..=b.len() {
            match (a.get(i), b.get(j)) {
                _ if !reached[i][j] => {}
                (Some('*'), _) | (_, Some('*')) => {
                    reached[i + 1][j] = true;
                    reached[i][j + 1] = true;
                }
                (Some(x), Some(y)) if x == y || *x == '?' || *y == '?' => {
                    reached[i + 1][j + 1] = true
                }
                _ => {}
            }
        }
    }
    reached[a.len()][b.len()]
}
