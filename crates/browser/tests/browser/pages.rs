//! Pages that a careless browser test would pass, each beside a sound one.

use night_relay_browser::{Side, Viewport};

use crate::{World, assert_lines, site};

const WIDE: &str = "<div id=wide style='width:600px'>wide</div>";
const BUTTON: &str =
    "<button onclick='out.hidden=false'>open</button><p id=out hidden>Upcoming</p>";

fn pages(pages: &[(&str, &str)]) -> Vec<(String, String)> {
    pages
        .iter()
        .map(|(name, body)| ((*name).into(), body.replace("WIDE", WIDE).replace("BUTTON", BUTTON)))
        .collect()
}

/// A site whose front page links to each case, and a phone check per case that follows the link and
/// takes its steps.
fn tour(world: &World, cases: &[(&str, &str, &str)]) -> Vec<String> {
    let index: String =
        cases.iter().map(|(name, ..)| format!("<p><a id={name} href=/{name}>{name}</a>")).collect();
    let mut all: Vec<_> = cases.iter().map(|(name, body, _)| (*name, *body)).collect();
    all.push(("", &index));
    let check = |(name, _, steps): &(&str, &str, &str)| {
        format!("- {{name: {name}, viewports: phone, steps: [tap: '#{name}', {steps}]}}\n")
    };
    let server = site(pages(&all));
    world
        .review(&world.plan(&server.url(), None, &cases.iter().map(check).collect::<String>()))
        .failures()
}

#[test]
fn overflow_is_found_wherever_it_hides() {
    let Some(world) = World::new("overflow") else { return };
    let set_alarms = "<style>.desk{display:none}@media(min-width:900px){.desk{display:block}}</style>\
        <div style='overflow-x:auto'>WIDE</div><nav class=desk>WIDE</nav>\
        <div style='display:flex'><p hidden style='flex:0 0 300px'>a<p hidden style='flex:0 0 300px'>b</div>";
    let cases = [
        ("sound", set_alarms),
        ("plain", "WIDE"),
        ("rtl", "<body dir=rtl>WIDE"),
        ("fixed", "<!doctype html><meta name=viewport content='width=600'><p>a"),
        ("nometa", "<!doctype html><p>a"),
        ("cut", "<style>html,body{overflow-x:hidden}</style>WIDE"),
        ("details", "<details><summary>more</summary>WIDE</details>"),
        ("attribute", "<section hidden>WIDE</section>"),
        ("class", "<style>.shut{display:none}</style><section class=shut>WIDE</section>"),
    ];
    let expected = [
        ("#plain", "600 px wide on a 390 px screen (div#wide)"),
        ("#rtl", "600 px wide"),
        ("#fixed", "laid out 600 px wide"),
        ("#nometa", "laid out 980 px wide"),
        ("#cut", "cut off, reaching 600 px"),
        ("#details", "once details is opened"),
        ("#attribute", "once section is opened"),
        ("#class", "once section.shut is opened"),
    ];
    assert_lines(&tour(&world, &cases.map(|(name, body)| (name, body, ""))), &expected);
}

#[test]
fn steps_go_by_what_a_visitor_can_see_and_touch() {
    let Some(world) = World::new("steps") else { return };
    let covered = "<button>a</button><div id=veil style='position:fixed;inset:0'></div>";
    let form = "<form action=/form><input name=q value=old></form><ul><li>a<li>b<li hidden>c</ul>\
        <div id=shut style='max-height:0;overflow:hidden'><p>secret</div><h2 style='text-transform:uppercase'>News</h2>\
        <div style='height:3000px'></div><footer>end</footer>";
    let every_step = "type: {into: input, text: né w}, press: Enter, url: '/form?q=n%C3%A9+w', count: {of: li, is: 2}, \
        hidden: '#shut p', text: News, scroll: footer, visible: footer, scroll: top, visible: input";
    let errors = "<img src=/a.png><p style='background:url(/b.png)'>a<iframe srcdoc='<script>framed()</script>'></iframe>\
        <script>console.error('logged');Promise.reject(Error('rejected'));fetch('/slow').then(()=>fetch('/c.json'));thrown()</script>";
    let cases = [
        ("form", form, every_step),
        ("slow", "<p id=a></p><script>setTimeout(()=>a.append('late'),800)</script>", "text: late"),
        (
            "far",
            "WIDE<div style='height:3000px'></div>BUTTON<div style='height:300px'></div>",
            "tap: button, visible: '#out'",
        ),
        (
            "popup",
            "<a href=/slow target=_blank>new</a>BUTTON",
            "tap: a, tap: button, visible: '#out'",
        ),
        ("veiled", covered, "tap: button"),
        ("under", covered, "visible: button"),
        ("aside", "<p style='position:absolute;left:-999px'>a", "visible: p"),
        ("secret", form, "text: secret"),
        ("below", form, "hidden: footer"),
        ("typo", "<p>a", "hidden: 'p:'"),
        ("gone", "<a href=/nowhere>a</a>", "tap: a, hidden: nav"),
        ("errors", errors, ""),
    ];
    let expected = [
        ("#far", "600 px wide"),
        ("\"veiled\" on phone: step 2 (tap button)", "covered by div#veil"),
        ("\"under\"", "covered by div#veil"),
        ("\"aside\"", "off screen"),
        ("\"secret\"", "has that text, but hidden"),
        ("\"below\"", "footer is still shown"),
        ("\"typo\"", "not a CSS selector"),
        ("\"gone\"", "/nowhere answers with status 404"),
        ("failed to load /a.png", "404"),
        ("failed to load /b.png", "404"),
        ("failed to load /c.json", "404"),
        ("script error", "framed is not defined"),
        ("script error", "logged"),
        ("script error", "rejected"),
        ("script error", "thrown is not defined"),
    ];
    assert_lines(&tour(&world, &cases), &expected);
}

#[test]
fn the_control_tells_what_the_change_did() {
    let Some(world) = World::new("control") else { return };
    // Both sides have an old error, and throw a new one if a visit finds what another left or the
    // wrong pointer.
    let common = "<h1>Site</h1><script>\
        if (document.cookie || localStorage.a || sessionStorage.a || name) console.error('state leaked');\
        document.cookie = localStorage.a = sessionStorage.a = name = 'a=1';\
        const kind = innerWidth > 1000 ? 'mouse' : 'touch';\
        if (matchMedia('(hover: hover)').matches != (kind == 'mouse')) console.error('wrong hover');\
        onpointerdown = e => (e.pointerType == kind && e.isTrusted) || console.error('wrong pointer');\
        old()</script>";
    let candidate = site(pages(&[("", &format!("{common}BUTTON"))]));
    let dead = "<button>open</button><script>setTimeout(() => document.body.append('Upcoming'), 700)</script>";
    let control = site(pages(&[("", &format!("{common}{dead}"))]));
    let checks = "- {name: ../opens, steps: [tap: button, visible: '#out']}\n\
        - {name: slow there, viewports: phone, steps: [tap: button, text: Upcoming]}\n\
        - {name: guard, viewports: phone, regression: true, steps: [text: Site]}";
    let plan = world.plan(&candidate.url(), Some(&control.url()), checks);
    let findings = world.review(&plan);
    assert_lines(&findings.failures(), &[]);
    assert_lines(&findings.holds(), &[("\"slow there\"", "proves nothing")]);
    assert_lines(
        &findings.inherited(),
        &[("page / on phone, tablet, desktop", "old is not defined")],
    );

    let shots: Vec<_> =
        findings.screenshots().into_iter().filter(|shot| shot.subject == "../opens").collect();
    let taken: Vec<_> = shots.iter().map(|shot| (shot.side, shot.viewport)).collect();
    assert_eq!(
        taken,
        [Side::Candidate, Side::Control]
            .map(|side| Viewport::ALL.map(|view| (side, view)))
            .concat()
    );
    for shot in shots {
        assert_eq!(shot.path.parent(), Some(&*plan.evidence));
        assert_eq!(
            std::fs::read(&shot.path).unwrap()[16..20],
            shot.viewport.size().0.to_be_bytes(),
            "the PNG's width"
        );
    }
}
