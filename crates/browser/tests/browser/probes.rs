//! Probes of a page in production.

use night_relay_browser::probe_page;
use relay_config::{Config, Probe, Variables};

use crate::{World, site};

#[test]
fn a_probe_fails_on_an_uncaught_error_an_empty_page_or_a_step_and_on_nothing_else() {
    let Some(world) = World::new("probe") else { return };
    let noisy = "<p style='width:3000px'>Hi <img src=/gone.png><script>console.error('x'); throw Error('ad')</script>";
    let table = [
        (noisy, "allow: Error ad, steps: [text: Hi]", ""),
        ("<p>Hi<script>Promise.reject(Error('no data'))</script>", "", "no data"),
        ("<div id=app></div><noscript>Hi</noscript>", "", "the page is empty"),
        ("<p>Hi", "steps: [visible: nav]", "step 1 (visible nav): nothing matches"),
    ];
    for (page, more, expected) in table {
        let server = site(vec![("app".into(), page.into())]);
        let settings = format!(
            "review: {{driver: {:?}, patience: 300ms}}\ncanary: {{probes: [{{page: '{}/app', {more}}}]}}",
            world.settings.driver.as_ref().unwrap(),
            server.url()
        );
        let config = Config::parse(&settings, &Variables::default()).unwrap();
        let [Probe::Page(probe)] = &config.canary.probes[..] else { panic!("{settings}") };
        let failures = probe_page(probe, &world.marker, &|| false).unwrap().join("; ");
        assert!(
            failures.contains(expected) && failures.is_empty() == expected.is_empty(),
            "{failures}"
        );
    }
}
