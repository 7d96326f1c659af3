//! Whether two briefs claim the same files.

/// More alternatives than this in one glob are taken to match anything.
const MAX_ALTERNATIVES: usize = 64;

/// Whether any path could match a glob of each list. When in doubt, it could.
pub fn owns_overlap(a: &[String], b: &[String]) -> bool {
    let shapes = |globs: &[String]| globs.iter().flat_map(|glob| shapes(glob)).collect::<Vec<_>>();
    let a = shapes(a);
    let b = shapes(b);
    a.iter().any(|a| b.iter().any(|b| meet(a, b)))
}

/// Patterns of characters, `?` and `*` that together match all that the glob does. Their `*`
/// crosses folders.
fn shapes(glob: &str) -> Vec<Vec<char>> {
    // A Mac's disk ignores letter case.
    let glob = glob.trim().to_lowercase().replace('\\', "");
    if glob.is_empty() {
        return Vec::new();
    }
    let mut shapes = Vec::new();
    for glob in alternatives(glob) {
        let path = glob.trim_start_matches("./").trim_matches('/').replace("**/", "*");
        // Brackets are a class of characters, or really in the name, as in `app/[id]`.
        let path = match (path.find('['), path.rfind(']')) {
            (Some(open), Some(close)) if open < close => {
                format!("{}*{}", &path[..open], &path[close + 1..])
            }
            _ if path.is_empty() || path == "." => "*".into(),
            _ => path,
        };
        let name = glob.rsplit('/').next().unwrap_or_default();
        if !(name.contains('*') && name.contains('.')) {
            shapes.push(format!("{path}/*").chars().collect());
        }
        shapes.push(path.chars().collect());
    }
    shapes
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
fn meet(a: &[char], b: &[char]) -> bool {
    let mut reached = vec![vec![false; b.len() + 2]; a.len() + 2];
    reached[0][0] = true;
    for i in 0..=a.len() {
        for j in 0..=b.len() {
            match (a.get(i), b.get(j)) {
                _ if !reached[i][j] => {}
                (Some('*'), _) | (_, Some('*')) => {
                    (reached[i + 1][j], reached[i][j + 1]) = (true, true)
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
