use relay_git::{Edit, Git, Merge, Oid};
use relay_paperwork::{FLAG_TRAILER, MENDS_TRAILER, Messages, find_landing, product};
use relay_pr_gate::Candidate;
use relay_protocol::BriefId;

use crate::integration::{Base, SyncStep, need};
use crate::land::{self, Approval};

fn repository() -> (tempfile::TempDir, Git) {
    let dir = tempfile::tempdir().unwrap();
    let git = Git::bare(dir.path())
        .with_env("GIT_CONFIG_GLOBAL", "/dev/null")
        .with_env("GIT_CONFIG_NOSYSTEM", "1");
    git.run(&["init", "--quiet", "--bare"]).unwrap();
    (dir, git.as_relay())
}

/// An empty text removes the file.
fn commit(git: &Git, parent: Option<&str>, message: &str, files: &[(&str, &str)]) -> Oid {
    let blob = |text: &str| {
        (!text.is_empty()).then(|| ("100644".into(), git.write_blob(text.as_bytes()).unwrap()))
    };
    let edits: Vec<Edit> =
        files.iter().map(|(path, text)| (path.to_string(), blob(text))).collect();
    git.commit(&git.edit_tree(parent, &edits).unwrap(), parent.as_slice(), message).unwrap()
}

/// Every file, as `path=text`.
fn files(git: &Git, id: &str) -> String {
    let paths = git.fields(&["ls-tree", "-r", "-z", "--name-only", id]).unwrap();
    let shown = |path: &String| {
        format!("{path}={}", String::from_utf8_lossy(&git.file(id, path).unwrap().unwrap()))
    };
    paths.iter().map(shown).collect::<Vec<_>>().join(" ")
}

/// A base and an integration branch, which start as one commit.
struct Branches {
    git: Git,
    base: Oid,
    integration: Oid,
    old_tips: Vec<Oid>,
    _dir: tempfile::TempDir,
}

impl Branches {
    fn new() -> Self {
        let (_dir, git) = repository();
        let base = commit(&git, None, "start", &[("a", "0")]);
        Self { integration: base.clone(), base, git, old_tips: Vec::new(), _dir }
    }

    fn on_base(&mut self, edits: &[(&str, &str)]) {
        self.base = commit(&self.git, Some(&self.base), "on the base", edits);
    }

    fn land(&mut self, edits: &[(&str, &str)]) {
        self.integration = commit(&self.git, Some(&self.integration), "landed", edits);
    }

    /// Takes the integration branch into the base with git's own merge, which must be clean.
    fn roll_up(&mut self, squash: bool) {
        let Merge::Clean(tree) = self.git.merge(&self.base, &self.integration).unwrap() else {
            panic!("a conflict")
        };
        let parents = [self.base.as_str(), &self.integration];
        self.base =
            self.git.commit(&tree, &parents[..if squash { 1 } else { 2 }], "roll up").unwrap();
    }

    fn need(&self) -> SyncStep {
        let base = Base { name: "main", tip: &self.base, old_tips: self.old_tips.clone() };
        need(&self.git, &Messages::default(), &base, &self.integration, &|| false).unwrap()
    }

    /// Does the upkeep, checks what it promises, and gives the branch's files.
    fn integration_sync(&mut self) -> String {
        let git = &self.git;
        let need = self.need();
        let SyncStep::Advance(next) = need else { panic!("{need:?}") };
        assert!(git.is_ancestor(&self.integration, &next).unwrap(), "it would need a force push");
        let fork = git.merge_base(&self.base, &next).unwrap().unwrap();
        assert_eq!(product(git, &fork).unwrap(), product(git, &self.base).unwrap());
        self.integration = next;
        assert_eq!(self.need(), SyncStep::Nothing);
        files(git, &self.integration)
    }
}

#[test]
fn the_base_is_merged_in_only_when_its_product_moves() {
    let mut branches = Branches::new();
    branches.on_base(&[("b", "1")]);
    assert_eq!(branches.integration_sync(), "a=0 b=1");
    assert_eq!(branches.integration, branches.base);
    branches.land(&[("a", "1")]);
    branches.on_base(&[("COWORK-STATUS.md", "one")]);
    assert_eq!(branches.need(), SyncStep::Nothing);
    branches.on_base(&[("b", "2")]);
    assert_eq!(branches.integration_sync(), "COWORK-STATUS.md=one a=1 b=2");
    branches.on_base(&[("COWORK-STATUS.md", "two")]);
    branches.roll_up(false);
    assert_eq!(files(&branches.git, &branches.base), "COWORK-STATUS.md=two a=1 b=2");
}

#[test]
fn any_kind_of_roll_up_serves_as_the_merge_base_night_after_night() {
    for kind in ["squash", "rebase", "merge"] {
        let mut branches = Branches::new();
        for night in ["1", "2"] {
            let text = |word: &str| format!("{word}{night}");
            let first = text("first");
            let second = text("second");
            let landings: [&[(&str, &str)]; 2] =
                [&[("a", &first)], &[("a", &second), ("b", &second)]];
            landings.iter().for_each(|edits| branches.land(edits));
            branches.on_base(&[("c", &text("before")), ("queue/1.md", night)]);
            match kind {
                "rebase" => landings.iter().for_each(|edits| branches.on_base(edits)),
                _ => branches.roll_up(kind == "squash"),
            }
            // Each side then rewrites a file that was rolled up, so that the ordinary merge base
            // would conflict.
            branches.on_base(&[("b", &text("owner"))]);
            branches.land(&[("a", &text("later"))]);
            let expected =
                format!("a=later{night} b=owner{night} c=before{night} queue/1.md={night}");
            assert_eq!(branches.integration_sync(), expected, "{kind}");
        }
    }
}

#[test]
fn a_squash_of_a_commit_from_before_the_last_sync_is_found() {
    let mut branches = Branches::new();
    branches.land(&[("a", "1")]);
    branches.land(&[("a", "2")]);
    branches.on_base(&[("b", "1")]);
    branches.integration_sync();
    branches.land(&[("b", "2")]);
    branches.on_base(&[("a", "1")]);
    assert_eq!(branches.integration_sync(), "a=2 b=2");
}

#[test]
fn a_later_removal_is_not_taken_for_rolled_up() {
    let mut branches = Branches::new();
    branches.land(&[("keep", "1"), ("drop", "1")]);
    branches.roll_up(true);
    branches.land(&[("drop", "")]);
    assert_eq!(branches.integration_sync(), "a=0 keep=1");
}

#[test]
fn a_roll_up_that_the_base_drops_and_takes_back_is_followed_both_times() {
    let mut branches = Branches::new();
    branches.land(&[("a", "1")]);
    branches.roll_up(true);
    branches.land(&[("b", "1")]);
    branches.on_base(&[("a", "0"), ("c", "1")]);
    assert_eq!(branches.integration_sync(), "a=0 b=1 c=1");
    branches.on_base(&[("a", "1")]);
    assert_eq!(branches.integration_sync(), "a=1 b=1 c=1");
}

#[test]
fn what_a_force_push_removes_from_the_base_leaves_the_integration_branch_too() {
    for new_root in [false, true] {
        let mut branches = Branches::new();
        let start = branches.base.clone();
        branches.on_base(&[("dump.sql", "secret")]);
        branches.integration_sync();
        branches.land(&[("b", "1")]);
        let rewritten =
            if new_root { commit(&branches.git, None, "again", &[("a", "0")]) } else { start };
        let old_tip = std::mem::replace(&mut branches.base, rewritten);
        assert_eq!(
            branches.need(),
            if new_root { SyncStep::Unrelated } else { SyncStep::Nothing },
            "with the old tip unknown"
        );
        branches.old_tips.push(old_tip);
        assert_eq!(branches.integration_sync(), "a=0 b=1");
        let merge = branches.git.log(&["-1", &branches.integration]).unwrap().remove(0);
        assert!(
            merge.trailers(FLAG_TRAILER).any(|flag| flag.contains("was removed from main; squash"))
        );
    }
}

#[test]
fn removed_work_that_the_branch_has_built_on_is_a_conflict_until_a_person_resolves_it() {
    for by_merge in [false, true] {
        let mut branches = Branches::new();
        let start = branches.base.clone();
        branches.on_base(&[("a", "removed later")]);
        branches.integration_sync();
        branches.land(&[("a", "built on that")]);
        branches.old_tips.push(std::mem::replace(&mut branches.base, start));
        branches.on_base(&[("a", "amended")]);
        assert_eq!(branches.need(), SyncStep::BuiltOnRemovedWork(vec!["a".into()]));
        if by_merge {
            branches.land(&[("a", "resolved")]);
            let parents = [branches.integration.as_str(), &branches.base];
            let tree = branches.git.tree_id(&branches.integration).unwrap();
            branches.integration = branches.git.commit(&tree, &parents, "merge").unwrap();
            assert_eq!(branches.need(), SyncStep::Nothing);
        } else {
            branches.land(&[("a", "amended")]);
            assert_eq!(branches.integration_sync(), "a=amended");
        }
    }
}

#[test]
fn a_conflict_names_its_files_until_it_is_gone() {
    let mut branches = Branches::new();
    branches.land(&[("a", "relay's")]);
    branches.on_base(&[("a", "the owner's"), ("b", "1")]);
    assert_eq!(branches.need(), SyncStep::Conflict(vec!["a".into()]));
    branches.on_base(&[("a", "0")]);
    assert_eq!(branches.integration_sync(), "a=relay's b=1");
}

#[test]
fn a_landing_is_the_candidate_with_the_tips_paperwork_and_can_be_found_again() {
    let (_dir, git) = repository();
    let start = commit(&git, None, "start", &[("a", "0")]);
    let change = commit(&git, Some(&start), "work", &[("a", "1")]);
    let tip = commit(&git, Some(&start), "paperwork", &[("queue/62.md", "open")]);
    let before = git.tree_id(&start).unwrap();
    let tree = git.tree_id(&change).unwrap();
    let candidate = Candidate { change, target: start, before, tree };
    let id = BriefId::from_number(62);
    let flags = vec!["[skip ci].js fixes #1\nRelay-Mends: yes".into()];
    let approval = Approval {
        id: &id,
        title: "Bar [skip ci]",
        candidate: &candidate,
        flags,
        mends: false,
        reverts: &[],
    };
    let landed = land::commit(&git, &Messages::default(), &tip, &approval).unwrap();
    assert_eq!(files(&git, &landed), "a=1 queue/62.md=open");
    let found = find_landing(&git, &landed, &id, &candidate.change).unwrap().unwrap();
    assert!(found.by_relay && found.commit.parents == [tip]);
    assert_eq!(
        (found.commit.trailers(FLAG_TRAILER).count(), found.commit.trailers(MENDS_TRAILER).count()),
        (1, 0)
    );
    assert!(!found.commit.message.contains("[skip ci]") && !found.commit.message.contains("#1"));
}
