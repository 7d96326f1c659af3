//! Reviews in real Chromium.

use std::path::Path;

use relay_testkit::{Night, require};

use crate::{Deployed, assert_has, only_alert};

const PAGE: &str = "<!doctype html><meta name=viewport content='width=device-width,initial-scale=1'><h1>Welcome</h1>\n";
const DEAD: &str = "echo '<button>open</button><p id=list hidden>Upcoming</p>' >> index.html";
const MEND: &str = "echo '<script>document.querySelector(\"button\").onclick = () => list.hidden = false</script>' >> index.html";
const OPENS: &str =
    "{name: the button opens the list, viewports: phone, steps: [tap: button, visible: '#list']}";

/// The `review` settings, with these further keys; `None` if the browser's parts are missing.
fn review(more: &str) -> Option<String> {
    let python = require("python3")?;
    let driver = require("chromedriver")?;
    let serve = format!("'{}' -m http.server $PORT --bind 127.0.0.1", python.display());
    Some(format!("review: {{serve: {serve:?}, driver: {driver:?}, patience: 1500ms, {more}}}"))
}

fn with_page(night: &Night) {
    night.write("index.html", PAGE);
    night.commit();
}

fn brief(check: &str) -> String {
    format!("Add the list.\n\n```checks\n- {check}\n```\n")
}

#[test]
fn a_dead_button_is_caught_and_repaired_after_a_wait_for_the_browser() {
    let (Some(working), Some(missing)) = (review(""), review("browser: /no/such/chromium")) else {
        return;
    };
    let night = Night::new(&missing);
    with_page(&night);
    night.agent(&format!("if [ $RELAY_ATTEMPT = 1 ]; then {DEAD}; else {MEND}; fi"));
    night.brief("list", brief(OPENS));
    night.relay("run").expect(1, "#1 waits for a browser: Chromium is not at /no/such/chromium");
    assert_has(&only_alert(&night), "waits for a browser");
    assert_eq!((night.slot("Review"), night.status_of("list")), (String::new(), "OPEN".into()));

    night.settings(&working);
    night.relay("run").expect(0, "step 2 (visible #list)").expect(0, "#1 is DONE");
    assert_eq!(night.runs(), ["1 1 small", "1 2 large"]);
    assert_has(&night.read("prompt-1"), "the button opens the list");
    assert_eq!(
        (night.status_of("list"), night.landings("relay/integrated")),
        ("DONE".into(), vec!["#1".into()])
    );
    let filed = night.filed("list");
    assert_has(&filed, "without the change it fails at step 1");
    let folder = relay_testkit::header(&filed, "> Screenshots");
    for shot in [
        "01-the-button-opens-the-list-phone-candidate",
        "01-the-button-opens-the-list-phone-control",
        "02-page-desktop-candidate",
    ] {
        assert!(
            std::fs::read(Path::new(&folder).join(format!("{shot}.png")))
                .unwrap()
                .starts_with(b"\x89PNG")
        );
    }
    assert_eq!(night.processes(), [0; 0]);
}

#[test]
fn a_check_that_proves_nothing_and_an_outdated_marker_are_held() {
    let Some(review) = review("pages: []") else { return };
    let site = Deployed::new("");
    let night = &site.night;
    site.settings("", &review);
    with_page(night);
    night.agent("sed s/Welcome/Hello/ index.html > new; mv new index.html");
    let checks = "{name: idle, viewports: phone, steps: [visible: h1]}\n\
        - {name: guard, viewports: phone, regression: true, steps: [visible: h1]}";
    night.brief("redesign", brief(checks));
    night.relay("run").expect(1, "WAITING — held: ");
    let status = night.status_of("redesign");
    assert_has(&status, "check \"idle\" passes without the change too");
    assert_has(&status, "fix `canary.probes` first");
    assert!(!status.contains("guard"), "{status}");
    assert_eq!(night.landings("main"), [""; 0]);

    site.settings(
        &format!("probes: [{{url: '{}/', contains: ['<h1>']}}]", site.production.url()),
        &review,
    );
    night.brief("redesign", brief("{name: greets, viewports: phone, steps: [text: Hello]}"));
    night.relay("run").expect(0, "is healthy in production");
    assert_eq!((night.landings("main"), site.reverts()), (vec!["#1".into()], vec![]));
}

#[test]
fn relay_check_gives_the_author_and_the_executor_the_same_checks() {
    let Some(settings) = review("") else { return };
    let night = Night::new("");
    with_page(&night);
    night.write("../list.md", brief(OPENS));
    night.relay("check ../list.md").expect(2, "set `review.serve`");
    night.settings(&settings);
    night.relay("check ../none.md").expect(2, "cannot read ../none.md");
    night.sh(DEAD);
    night.relay("check ../list.md").expect(1, "step 2 (visible #list)").expect(1, "\nFAIL");

    // The executor's own relay.yaml has no say.
    night.agent(&format!(
        "{DEAD}; {MEND}; echo 'review: {{serve: exit}}' > relay.yaml; relay check > \"$NIGHT/out\" 2>&1; \
         echo \"exit $?\" >> \"$NIGHT/out\"; touch \"$NIGHT/checked\"; wait_for never"
    ));
    night.brief("list", brief(OPENS));
    let _watch = night.start("watch --follow");
    night.wait_for_file("checked");
    assert_has(&night.read("out"), "Passed: \"the button opens the list\" on phone");
    assert_has(&night.read("out"), "PASS\nexit 0");
}

#[test]
fn a_page_that_is_no_path_on_the_site_is_refused() {
    let night = Night::new("");
    for page in ["http://127.0.0.1/", "//127.0.0.1/", "/\\127.0.0.1/"] {
        night.settings(&format!("review: {{serve: exit 7, pages: ['{page}']}}"));
        night.relay("check").expect(2, "a path on the served site").expect(2, "review.pages");
    }
    night.settings("review: {serve: exit 7, pages: [about.html]}");
    night.relay("check").expect(2, "`review.serve` exited with code 7");
}

#[test]
fn a_change_that_cannot_be_served_fails_unless_the_target_cannot_either() {
    let Some(settings) = review("") else { return };
    let night = Night::new(&format!(
        "retry: {{attempts: 1}}\n{}",
        settings.replace("serve: \"", "serve: \"test -e site && ")
    ));
    night.brief("a", "Do it.");
    night
        .relay("run")
        .expect(1, "#1 waits: the site cannot be served, with the change or without it");
    assert_eq!(night.status_of("a"), "OPEN");

    night.elsewhere("main", "touch site");
    night.agent("rm site");
    night.brief("a", "Do it otherwise.");
    night.relay("run").expect(1, "the candidate cannot be served, though the target can");
    assert_has(&night.status_of("a"), "BLOCKED");
}

#[test]
fn a_signed_in_page_is_checked_in_both_schemes_and_its_secrets_go_nowhere() {
    let Some(settings) = review("schemes: [light, dark], pages: [], storage: ../state.json") else {
        return;
    };
    let night = Night::new(&format!("{settings}\ndeliver: merge"));
    with_page(&night);
    let members = "if (document.cookie.includes('cookie-value') && localStorage.token) document.write('<p id=members>Hi')";
    let spills = "if (matchMedia('(prefers-color-scheme: dark)').matches) throw Error(document.cookie + localStorage.token)";
    night.agent(&format!(
        "env >> \"$NIGHT/seen\"; cat \"$RELAY_CHECK_SETTINGS\" >> \"$NIGHT/seen\"; git checkout -q HEAD~$((RELAY_ATTEMPT - 1)) -- index.html\n\
         echo \"<script>{members}</script>\" >> index.html\n[ $RELAY_ATTEMPT = 2 ] || echo \"<script>{spills}</script>\" >> index.html"
    ));
    night.brief(
        "a",
        brief("{name: members see it, viewports: phone, steps: [visible: '#members']}"),
    );
    night.relay("run").expect(1, "state.json, cannot be read");

    let cookie = r#"{"name": "id", "value": "cookie-value-s3cret", "domain": "shop.example", "expires": -1}"#;
    let origin = r#"{"origin": "https://shop.example", "localStorage": [{"name": "token", "value": "stored-value-s3cret"}]}"#;
    night.write("../state.json", format!(r#"{{"cookies": [{cookie}], "origins": [{origin}]}}"#));
    night
        .relay("run")
        .expect(0, "page / in the dark scheme on phone")
        .expect(0, "id=[hidden][hidden]")
        .expect(0, "#1 is DONE");
    assert_eq!(night.runs().len(), 2);
    assert_has(
        &night.sh("find ../home -name '*.png'"),
        "01-members-see-it-phone-dark-candidate.png",
    );
    let everywhere = "grep -rl s3cret ../home ../seen ../prompt-1 ../alerts ../output-* || true";
    assert_eq!(
        (night.sh(everywhere), night.git("log -p --all").contains("s3cret")),
        (String::new(), false)
    );

    night.sh("mv ../state.json . && ln -s checkout/state.json ..");
    night.relay("check").expect(2, "is inside the checkout");
}

#[test]
fn relay_check_excuses_what_the_target_has_too_and_resets_before_each_check() {
    let reset = r#"reset: 'echo "$RELAY_URL" >> "$NIGHT/resets"; test ! -e no-reset'"#;
    let Some(settings) = review(&format!("pages: [], {reset}")) else { return };
    let night = Night::new(&format!("proof: require\n{settings}"));
    night.write("index.html", format!("{PAGE}<script>console.error('an old fault')</script>"));
    night.commit();
    night.write("../list.md", brief(OPENS));
    night.sh(&format!("{DEAD}; {MEND}"));
    night
        .relay("check ../list.md")
        .expect(0, "Already on the target: page / on phone, tablet, desktop: script error")
        .expect(0, "Picture of the button opens the list: differs on phone from")
        .expect(0, "Proof: PROVED — in the browser, by \"the button opens the list\"");
    let resets = night.read("resets");
    assert!(
        matches!(resets.lines().collect::<Vec<_>>()[..], [one, other] if one != other),
        "{resets}"
    );
    night.sh("touch no-reset");
    night.relay("check ../list.md").expect(1, "`review.reset` exited with code 1");
}

#[test]
fn a_page_that_a_script_leaves_blank_is_reverted_and_a_missing_browser_reverts_nothing() {
    let Some(driver) = require("chromedriver") else { return };
    let blank = "echo '<div id=app></div><!-- Welcome --><script>start()</script>' > index.html";
    for (browser, outcome, reverts) in
        [("", "start is not defined", 1), ("browser: /no/such/chromium", "UNKNOWN", 0)]
    {
        let site = Deployed::new("");
        let probes = format!("probes: [{{page: '{}/'}}]\nfailures: 1", site.production.url());
        site.settings(
            &probes,
            &format!("review: {{driver: {driver:?}, patience: 300ms, {browser}}}"),
        );
        site.land(blank);
        site.night.relay("canary");
        assert_has(&site.night.show("main", "COWORK-STATUS.md"), outcome);
        assert_eq!(site.reverts().len(), reverts);
    }
}

#[test]
fn doctor_warns_when_a_single_page_app_is_only_fetched() {
    let site = Deployed::new("");
    let warning = "add `{page: URL}` to `canary.probes`";
    assert!(!site.night.relay("doctor").text.contains(warning));
    site.night.write("index.html", "<div id=\"app\"></div><script src=main.js></script>");
    assert_has(&site.night.relay("doctor").text, warning);
}
