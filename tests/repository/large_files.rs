//! Git LFS, with the real `git-lfs`.

use relay_testkit::{Night, Production, assert_has, require, wait_until};

/// A repository that keeps `old.bin` in Git LFS. Only the remote has its content, and only the
/// checkout has the filter.
fn with_large_file(settings: &str) -> Option<Night> {
    require("git-lfs")?;
    let night = Night::new(settings);
    night.sh("git lfs install --local && git lfs track '*.bin' && echo 'old content' > old.bin");
    night.write(
        "test.sh",
        "grep -q content old.bin && { [ ! -e new.bin ] || grep -q 'new content' new.bin; }\n",
    );
    night.commit();
    night.sh("rm -r .git/lfs/objects");
    Some(night)
}

/// What a fresh clone of `main` has in this file.
fn in_fresh_clone(night: &Night, file: &str) -> String {
    night.sh(&format!(
        "rm -rf ../fresh; GIT_LFS_SKIP_SMUDGE=1 git clone -q \"file://$NIGHT/remote.git\" ../fresh; cd ../fresh\n\
         git lfs install --local >/dev/null; git lfs pull; git lfs fsck >/dev/null; cat {file}"
    ))
}

#[test]
fn large_files_are_built_reviewed_landed_and_reverted_with_their_content() {
    let Some(night) = with_large_file("deliver: merge") else { return };
    night.agent(
        "cat old.bin > seen.txt; echo 'new content' > new.bin; git add new.bin; git commit -qm Add",
    );
    night.brief("a", "Add a large file.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.show("main", "seen.txt"), "old content");
    assert_has(&night.show("main", "new.bin"), "oid sha256:");
    assert_eq!(in_fresh_clone(&night, "new.bin"), "new content");
    assert_eq!(night.sh("cat new.bin"), "new content");
    night
        .relay("doctor --here")
        .expect(i32::from(relay_process::is_root()), "git-lfs is installed");

    let production = Production::start(&night.path("remote.git"), "main");
    night.settings(&format!(
        "deliver: merge\ncanary: {{probes: [{{url: '{}/seen.txt', contains: [old]}}], revision: {{url: '{}'}}, interval: 50ms}}",
        production.url(),
        production.revision_url()
    ));
    night.agent("echo 'bad content' > old.bin; echo broken > seen.txt");
    night.brief("b", "Replace a large file.");
    night.sh("rm -r ../home");
    night.relay("run").expect(3, "was reverted");
    assert_eq!(in_fresh_clone(&night, "old.bin"), "old content");
}

#[test]
fn a_backup_holds_the_content_that_was_never_pushed() {
    let Some(night) = with_large_file("retry: {attempts: 1}") else { return };
    night.agent("echo 'unfinished work' > new.bin");
    night.brief("a", "Fail the tests.");
    night.relay("run").expect(1, "BLOCKED");
    night.sh("echo 'only staged' > mine.bin; git add mine.bin; echo 'edited since' > mine.bin");
    night.sh("rm -r ../home/*/worktrees");
    night.relay("backup").expect(0, "");
    night.relay("backup verify").expect(0, "");
    night.relay("backup restore --to ../restored").expect(0, "");
    let content = |repository: &str, name: &str| {
        night.sh(&format!("cd ../restored/{repository}; git show {name} | git lfs smudge"))
    };
    assert_eq!(content("saved-work.git", "refs/relay/work/relay/1-a:new.bin"), "unfinished work");
    assert_eq!(content("checkout", ":mine.bin"), "only staged");
    assert_eq!(night.read("restored/checkout/mine.bin"), "edited since\n");
}

#[test]
fn a_pointer_with_no_content_is_not_pushed() {
    let Some(night) = with_large_file("test: 'true'") else { return };
    let oid = "a".repeat(64);
    night.agent(&format!(
        "printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:{oid}\\nsize 9\\n' > new.bin"
    ));
    night.brief("a", "Copy a pointer from somewhere.");
    night.relay("run").expect(1, "cannot download new.bin from Git LFS");
    assert_eq!(night.git("branch --list 'relay/*'"), "");
}

#[test]
fn with_no_git_lfs_a_run_says_so_before_any_agent_starts() {
    let Some(night) = with_large_file("") else { return };
    night.write("../bin/git-lfs", "#!/bin/sh\nexit 127\n");
    night.brief("a", "Work.");
    night.relay("run").expect(2, "git-lfs is not on PATH");
    assert_eq!(night.runs(), [""; 0]);
    night.sh("rm ../bin/git-lfs");
    let run = night.start("run");
    wait_until("the agent", || !night.runs().is_empty());
    run.wait().expect(0, "#1 is DONE");
}
