//! The steps that go beyond taps and text, the ways to name an element, and what a check may expect.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use night_relay_browser::{Findings, Options, Plan, review_with};
use relay_testkit::Server;

use crate::{World, assert_lines, html, site};

const APP: &str = r#"
<p id=out></p><p id=saved></p>
<label>Size <select onchange="say(this.value)"><option>Small<option value=xl>Large</select></label>
<input type=file hidden onchange="this.files[0].text().then(text => say(this.files[0].type + ' ' + text))">
<button aria-expanded=false onclick="say(confirm('Sure?'))">Delete</button>
<button onclick="say(prompt('Name?'))" aria-label=Rename>✎</button>
<button onclick="fetch('/api/items').then(r => r.json()).then(items => say(items[0]))">Fetch</button>
<button onclick="x = new XMLHttpRequest; x.open('POST', '/api/save'); x.onload = () => say(x.status); x.send()">Post</button>
<button onclick="localStorage.user = 'Bo'">Switch</button>
<style>#tip { display: none; position: fixed; right: 0 } #help:hover + #tip { display: block }</style><p id=help>Help</p><p id=tip>Tip</p>
<x-card>Buy</x-card>
<script>
const say = text => (out.textContent = text);
saved.textContent = localStorage.user;
const root = document.querySelector('x-card').attachShadow({ mode: 'open' });
root.innerHTML = '<button><slot></slot></button><input placeholder=Coupon><span></span>';
root.firstChild.onclick = () => (root.lastChild.textContent = 'Used ' + root.children[1].value);
</script>"#;

fn run(world: &World, plan: &Plan, options: &Options) -> Findings {
    review_with(&world.settings, plan, options, &world.marker, &|| false, &|_| Ok(())).unwrap()
}

#[test]
fn each_step_does_what_a_visitor_would() {
    let Some(mut world) = World::new("steps") else { return };
    world.settings.patience /= 3;
    let server = site(vec![("app".into(), APP.into()), ("other".into(), "<p>Other".into())]);
    let checks = r##"
- name: all
  page: /app
  viewports: desktop
  steps:
    - storage: {key: user, value: Al}
    - stub: {url: /api/items, body: '["stubbed"]'}
    - text: {in: "#saved", has: Al}
    - tap: text=switch
    - reload
    - text: {in: "#saved", has: Bo}
    - goto: /other
    - text: Other
    - back
    - select: {in: "role=combobox", option: Large}
    - text: {in: "#out", has: xl}
    - upload: {into: "input[type=file]", file: data/a.csv}
    - text: text/csv a,b
    - tap: role=button[name="Delete"]
    - dialog: dismiss
    - text: "false"
    - tap: role=button[name=rename]
    - dialog: {accept: Cy}
    - text: Cy
    - tap: text="Fetch"
    - text: stubbed
    - stub: {url: /api/save, method: post, status: 507}
    - tap: text=Post
    - text: "507"
    - hidden: "#tip"
    - hover: "#help"
    - visible: "#tip"
    - attribute: {of: text=Delete, name: aria-expanded, is: "false"}
    - type: {into: "role=textbox[name=Coupon]", text: HALF}
    - tap: x-card >> button
    - text: Used HALF
- {name: no dialog, page: /app, viewports: phone, steps: [tap: text=Switch, dialog: accept]}
- {name: no option, page: /app, viewports: tablet, steps: [select: {in: select, option: Huge}]}
- {name: other value, page: /app, viewports: phone, steps: [attribute: {of: text=Delete, name: aria-expanded, has: tru}]}
- {name: no file, page: /app, viewports: phone, steps: [upload: {into: input, file: b.csv}]}
"##;
    let mut options = Options::default();
    options.uploads.insert("data/a.csv".into(), b"a,b".into());
    let findings = run(&world, &world.plan(&server.url(), None, checks), &options);
    let expected = [
        ("\"no dialog\"", "no dialog opened"),
        ("\"no option\"", r#"has only ["Small","Large"]"#),
        ("\"other value\"", "has aria-expanded=\"false\""),
        ("\"no file\"", "the repository has no file b.csv"),
    ];
    assert_lines(&findings.failures(), &expected);
}

#[test]
fn an_expected_failure_is_allowed_for_its_own_check_alone() {
    let Some(world) = World::new("allow") else { return };
    let page =
        "<button onclick=\"fetch('/login').then(() => console.error('denied'))\">In</button>";
    let server = Server::start(move |request| match request.path() {
        "/login" => html(401, ""),
        _ => html(200, page),
    });
    let checks = "- {name: a, page: /a, allow: [401 /login], steps: [tap: button]}\n\
        - {name: b, page: /b, allow: [500 /login], steps: [tap: button]}";
    let mut options = Options::default();
    options.allow = vec!["Denied".into()];
    let findings = run(&world, &world.plan(&server.url(), None, checks), &options);
    assert_lines(&findings.failures(), &[("page /b", "failed to load /login: status of 401")]);
}

#[test]
fn no_step_acts_on_production_unless_that_is_allowed() {
    let Some(world) = World::new("live") else { return };
    let page = "<button onclick=\"fetch('/delete')\">Delete</button>";
    let deletions = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&deletions);
    let production = Server::start(move |request| {
        counter.fetch_add(usize::from(request.path() == "/delete"), Ordering::SeqCst);
        html(200, page)
    });
    let preview = Server::start(move |_| html(200, page));
    let plan =
        world.plan(&preview.url(), Some(&production.url()), "- {name: a, steps: [tap: button]}");
    let mut options = Options::default();
    options.control_is_live = true;
    let findings = run(&world, &plan, &options);
    assert_lines(&findings.holds(), &[("step 1 (tap button)", "the control is production")]);
    assert_eq!((deletions.load(Ordering::SeqCst), findings.proved_checks().len()), (0, 0));
    run(&world, &plan, &Options::default());
    assert_eq!(deletions.load(Ordering::SeqCst), 3);
}

#[test]
fn pictures_that_are_the_same_are_called_so() {
    let Some(world) = World::new("pictures") else { return };
    let [one, other] = ["<p>Hi", "<p id=new>Hi"].map(|page| site(vec![("a".into(), page.into())]));
    let checks = "- {name: marked, page: /a, steps: [visible: p], regression: true}";
    let text = world.review(&world.plan(&other.url(), Some(&one.url()), checks)).markdown();
    assert!(text.contains("Picture of marked: the same on phone; the same on tablet"), "{text}");
    assert!(text.contains("Every picture looks the same"), "{text}");
}
