//! Which files are tests, which are docs, and which are the rest.

use std::sync::LazyLock;

use regex::RegexSet;
use relay_config::{LetterCase, Pattern};

static TESTS: LazyLock<RegexSet> = LazyLock::new(|| {
    patterns(&[
        // Folders of tests, and of what they read.
        r"(?i)(?:^|[/.])(?:tests?|specs?|e2e|cypress|test-d|test[-_]?(?:data|utils?|helpers?))/",
        r"(?:^|/)(?:__(?:tests|mocks|snapshots|fixtures)__|fixtures?|snapshots|benches)/",
        r"^testing/|/src/(?:androidTest|integrationTest|testFixtures)/|^[^/]*Tests/",
        // Files that runners collect by their names.
        r"(?:^|[/._-])(?:tests?|spec|cy|test-d)\.(?:[cm]?[jt]sx?|py|rb|rs|go|sh|bash|exs|dart)$",
        r"(?:^|/)test[_-][^/]*\.(?:[cm]?[jt]s|py|rb|rs|sh|bash)$|(?:^|/)testutils?\.rs$",
        r"(?:Tests?|TestCase|Spec|IT)\.(?:java|kt|scala|groovy|cs|php|swift)$",
        r"\.(?:snap|golden|ambr|bats|feature)$",
        // The runners' own settings.
        r"(?:^|/)(?:jest|vitest|playwright|cypress|karma|ava)\.[\w.]*(?:conf|setup|workspace)",
        r"(?:^|/)(?:conftest\.py|pytest\.ini|\.mocharc[.\w]*|\.rspec|setupTests\.\w+)$",
    ])
});

static DOCS: LazyLock<RegexSet> = LazyLock::new(|| {
    patterns(&[
        r"(?i)\.(?:md|markdown|rst|adoc)$|^(?:docs?|\.changeset)/",
        r"(?:^|/)(?:README|CHANGE(?:S|LOG)|HISTORY|NEWS|LICEN[CS]E[-\w]*|COPYING|NOTICE)(?:\.txt)?$",
        r"(?:^|/)(?:AUTHORS|CONTRIBUTORS)(?:\.txt)?$",
    ])
});

fn patterns(patterns: &[&str]) -> RegexSet {
    RegexSet::new(patterns).expect("valid patterns")
}

/// What a file is to the proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    /// A test, or what only tests read: a fixture, a snapshot, a runner's settings.
    Test,
    Doc,
    /// Everything else.
    Code,
}

/// How one project's tests are told from its other files.
#[derive(Clone, Debug, Default)]
pub struct TestFiles(Vec<Pattern>);

impl TestFiles {
    /// `globs` is `scope.tests`. If there are any, they replace the conventions.
    pub fn new(globs: &[String]) -> Self {
        Self(globs.iter().map(|glob| Pattern::new(glob, LetterCase::Exact)).collect())
    }

    pub fn role(&self, path: &str) -> FileRole {
        let is_test = match &self.0[..] {
            [] => TESTS.is_match(path),
            chosen => chosen.iter().any(|pattern| pattern.covers(path)),
        };
        if is_test {
            FileRole::Test
        } else if DOCS.is_match(path) {
            FileRole::Doc
        } else {
            FileRole::Code
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ecosystem_has_its_conventions() {
        let table = [
            (
                FileRole::Test,
                "src/cart.test.tsx test.js test.sh index.test-d.ts a/__snapshots__/b.snap \
                 tests/data/a.md pkg/test_cart.py conftest.py cart_test.go pkg/testdata/in.txt \
                 src/cart/tests.rs spec/a_spec.rb app/src/test/java/A.java App.Tests/A.cs \
                 vitest.config.ts",
            ),
            (FileRole::Doc, "README.md docs/conf.py CHANGES.rst LICENSE-MIT .changeset/a.md"),
            (
                FileRole::Code,
                "src/latest.js src/contest.py src/click/testing.py package.json vite.config.ts \
                 requirements.txt src/docs/page.tsx attest/main.go",
            ),
        ];
        for (role, paths) in table {
            for path in paths.split(' ') {
                assert_eq!(TestFiles::default().role(path), role, "{path}");
            }
        }
    }

    #[test]
    fn the_owners_globs_replace_the_conventions() {
        let files = TestFiles::new(&["checks/".into()]);
        assert_eq!(files.role("checks/cart.js"), FileRole::Test);
        assert_eq!(files.role("spec/openapi.yaml"), FileRole::Code);
    }
}
