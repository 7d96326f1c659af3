//! One night on a real Gitea whose repository has large files, required signatures, hooks and a
//! flaky test at once.

use relay_http::Method;
use relay_testkit::{assert_has, require};
use serde_json::json;

use crate::remote::Remote;
use crate::servers::{Gitea, call};

/// Fails the first time that it sees brief 1's work, and needs the content of the large files.
const FLAKY_TEST: &str = r#"grep -q 'old picture' old.png || exit 1
[ ! -e new.png ] || grep -q 'new picture' new.png || exit 1
if [ -e new.png ] && mkdir "$NIGHT/flaked" 2>/dev/null; then echo 'timed out waiting for the database'; exit 1; fi
"#;
/// Trims trailing spaces, and refuses a leftover note.
const PRE_COMMIT: &str = r#"#!/bin/sh
for file in $(git diff --cached --name-only -- '*.txt'); do
    ! grep -q TODO "$file" || { echo "$file has a TODO left in it"; exit 1; }
    sed 's/ *$//' "$file" > "$file.new" && mv "$file.new" "$file" && git add "$file"
done
"#;
const COMMIT_MSG: &str =
    "#!/bin/sh\ngrep -Eq '^(feat|fix): ' \"$1\" && grep -q '^Signed-off-by: ' \"$1\"\n";
const AGENT: &str = r#"case $RELAY_BRIEF-$RELAY_ATTEMPT in
    1-1) echo 'new picture' > new.png; echo 'A caption   ' > caption.txt; mkdir -p .turbo/cache; touch .turbo/cache/1 ;;
    2-1) echo 'TODO' > notes.txt ;;
    2-2) echo 'Notes' > notes.txt ;;
    3-*) echo Oops > index.html; echo 'old picture, spoilt' > old.png ;;
esac"#;

#[test]
fn a_night_keeps_every_rule_of_the_repository_at_once() {
    let (Some(_), Some(_), Some(gitea)) =
        (require("git-lfs"), require("gpg"), Gitea::start_signing())
    else {
        return;
    };
    let keys = format!("{}/api/v1/user/gpg_keys", gitea.url);
    let token = gitea.token.clone();
    let remote = Remote::on_gitea(gitea);
    let night = &remote.night;
    night.sh("git lfs install --local && git lfs track '*.png' && echo 'old picture' > old.png");
    night.write("test.sh", FLAKY_TEST);
    night.write("hooks/pre-commit", PRE_COMMIT);
    night.write("hooks/commit-msg", COMMIT_MSG);
    let _production =
        remote.deployed("hooks: run\nmessages: {style: conventional, sign_off: true}\nparallel: 2");
    night.sh("git config core.hooksPath hooks; rm -r .git/lfs/objects");

    night.sh("gpg -q --batch --passphrase '' --quick-gen-key 'Owner <owner@example.com>' ed25519 2>/dev/null");
    let key = json!({"armored_public_key": night.sh("gpg --export --armor")});
    assert_eq!(call(Method::POST, &keys, &token, &key).0, 201);
    let rule = json!({"rule_name": "main", "enable_push": true, "require_signed_commits": true});
    assert_eq!(remote.forge().call(Method::POST, "branch_protections", &rule).0, 201);
    night.brief("a", "# Add a picture\n\nWith a caption.");
    night.brief("b", "# Write notes\n\nFinish them.");
    night.brief("c", "# Fix the front page\nBlocked-by: #1, #2\n\nRedo it.");
    night.agent(AGENT);
    night.relay("watch").expect(1, "unverified commit");
    night.sh("git config commit.gpgsign true");

    night.relay("run").expect(3, "Production has recovered");
    assert_eq!([night.status_of("a"), night.status_of("b")], ["DONE", "DONE"]);
    assert_has(&night.status_of("c"), "BLOCKED — reverted");
    let mut runs = night.runs();
    runs.sort();
    assert_eq!(
        runs,
        ["1 1 small", "2 1 small", "2 2 large", "3 1 small"],
        "only the hook's refusal spends an attempt"
    );
    assert_has(&night.read("prompt-2"), "notes.txt has a TODO left in it");
    assert_has(&night.filed("a"), "timed out waiting for the database");
    night.relay("digest").expect(0, "flaky");
    let [alert] = &remote.raised()[..] else { panic!("not one alert: {:#?}", remote.raised()) };
    assert_has(alert, "was reverted");

    let fresh_clone = "GIT_LFS_SKIP_SMUDGE=1 git clone -q \"$(git remote get-url origin)\" ../fresh; cd ../fresh\n\
        git lfs install --local >/dev/null; git lfs pull; test ! -e .turbo; cat old.png new.png caption.txt index.html";
    assert_eq!(night.sh(fresh_clone), "old picture\nnew picture\nA caption\nWelcome");
    assert_has(&night.git("log --format=%s main"), "feat: add a picture (brief 1)");
    assert_has(&night.git("log --format=%s main"), "revert: fix the front page (brief 3)");
}
