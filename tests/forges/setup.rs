//! `relay init` and `relay doctor` on a forge, and where the token comes from.

use relay_testkit::assert_has;

use crate::remote::Remote;

stories!(gitea github: [init_and_doctor_notice_protection_and_which_ci_runs, a_missing_or_wrong_token_is_named]);

fn kind(remote: &Remote) -> &str {
    if remote.github.is_some() { "github" } else { "gitea" }
}

fn init_and_doctor_notice_protection_and_which_ci_runs(remote: &Remote) {
    let (night, init) = (&remote.night, format!("init --force --forge {}", kind(remote)));
    night.relay(&init).expect(0, "takes the token for owner/site").expect(0, "no CI was found");
    assert!(!night.sh("cat relay.yaml").contains("paperwork:"));

    night.write(".github/workflows/ci.yml", "on:\n  pull_request:\n    branches: [main]\n");
    remote.settings("");
    remote.protect(0, false);
    night
        .relay("doctor --here")
        .expect(1, "main is protected, so the paperwork cannot be pushed to it; set `paperwork:");
    let ran = night.relay(&init);
    ran.expect(0, "main is protected, so the paperwork gets a branch")
        .expect(0, "CI does not run for pull requests into relay/integrated");
    assert!(!ran.text.contains("FAIL"), "{}", ran.text);
    assert_has(&night.sh("cat relay.yaml"), "\npaperwork: relay/paperwork\n");

    night.sh("sed -i.old 's/^deliver: .*/deliver: merge/' relay.yaml");
    night
        .relay("init")
        .expect(0, "CI runs for pull requests into main: .github/workflows/ci.yml")
        .expect(0, "a revert goes by pull request");
    night.write("vercel.json", "{}");
    night.relay(&init).expect(0, r#""deploymentEnabled": {"relay/paperwork": false}"#);
}

fn a_missing_or_wrong_token_is_named(remote: &Remote) {
    let night = &remote.night;
    remote.settings("deliver: merge");
    night.brief("a", "Do it.");
    let token = night.read(".config/relay/env");
    let (variable, value) = token.trim().split_once('=').unwrap();
    night.write("../bin/gh", "#!/bin/sh\nexit 1\n");
    night.env_file(&format!("GH_TOKEN={value}\n"));
    night.relay("run").expect(2, "there is no token for").expect(2, &format!("put {variable}=… in"));
    night.env_file(&format!("{variable}=wrong-token\n"));
    night.relay("doctor --here").expect(1, "refuses the token");
    assert_eq!(night.runs(), [""; 0]);

    night.env_file(if remote.github.is_some() { "" } else { &token });
    night.write("../bin/gh", format!("#!/bin/sh\n[ \"$*\" = 'auth token --hostname 127.0.0.1' ] && echo {value}\n"));
    night.agent("env > environment");
    night.relay("run").expect(0, "#1 is DONE");
    assert!(!night.show("main", "environment").contains(value));
}
