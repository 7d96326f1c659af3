//! Carries out one step of a check, with real pointer and keyboard input.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use base64::Engine;
use relay_checks::{Scroll, Step, TextMatch, UrlMatch};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::page::{ELEMENTS, SCENE, STATE};
use crate::scene;
use crate::session::{DriverError, Session};

const BACKSPACE: char = '\u{e003}';

/// The outcome of a step, or of one look at the page.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub ok: bool,
    /// What stood in the way.
    pub seen: String,
    /// Waiting cannot change it.
    r#final: bool,
    point: (i64, i64),
}

impl Answer {
    fn done() -> Self {
        Self { ok: true, ..Self::default() }
    }

    fn failed(seen: String) -> Self {
        Self { seen, ..Self::default() }
    }
}

/// Carries out a check's steps on the open page.
pub struct StepRunner<'a> {
    pub session: &'a Session<'a>,
    pub base: &'a Url,
    pub uploads: &'a HashMap<String, Vec<u8>>,
    pub touch: bool,
    pub patience: Duration,
    /// `visible` may scroll to its element. After an action it may not: the action must have
    /// brought it on screen.
    pub seek: bool,
}

impl StepRunner<'_> {
    pub fn perform(&self, step: &Step) -> Result<Answer, DriverError> {
        match step {
            Step::Tap(selector) => self.tap(selector),
            Step::Type { into, text } => self.fill(into, text),
            Step::Press(key) => {
                let down = key.codes.iter().map(|&code| stroke("keyDown", code));
                self.keys(
                    down.chain(key.codes.iter().rev().map(|&code| stroke("keyUp", code))).collect(),
                )
            }
            Step::Scroll(Scroll::To(selector)) => {
                self.expect("reveal", json!({"selector": selector}))
            }
            Step::Scroll(Scroll::By(pixels)) => self.scroll(json!({"by": pixels})),
            Step::Scroll(Scroll::Top) => self.scroll(json!({"to": "top"})),
            Step::Scroll(Scroll::Bottom) => self.scroll(json!({"to": "bottom"})),
            Step::Visible(selector) => {
                self.expect("visible", json!({"selector": selector, "seek": self.seek}))
            }
            Step::Hidden(selector) => self.expect("hidden", json!({"selector": selector})),
            Step::Text { within, has } => {
                self.expect("text", json!({"selector": within, "has": has}))
            }
            Step::Count { of, at_least, at_most } => {
                self.expect("count", json!({"selector": of, "least": at_least, "most": at_most}))
            }
            Step::Url(wanted) => self.poll(|| {
                let here = self.session.wait(self.session.client.current_url())?;
                let shown = shown(&here, self.base);
                Ok(Answer {
                    ok: is_at(wanted, &here, self.base),
                    seen: format!("it is {shown}"),
                    ..Answer::default()
                })
            }),
            Step::Reload => self.navigate(self.session.client.refresh()),
            Step::Back => self.navigate(self.session.client.back()),
            Step::Goto(page) => self.navigate(self.session.client.goto(&address(self.base, page))),
            Step::Select { within, option } => {
                self.expect("choose", json!({"selector": within, "option": option}))
            }
            Step::Hover(selector) => self.hover(selector),
            Step::Upload { into, file, text } => self.upload(into, file, text.as_deref()),
            Step::Dialog(_) => {
                self.poll(|| self.session.ask(&SCENE, "dialogWasAnswered", Value::Null))
            }
            Step::Attribute { of, name, value } => {
                let mut input = json!({"selector": of, "name": name});
                match value {
                    Some(TextMatch::Is(text)) => input["is"] = json!(text),
                    Some(TextMatch::Has(text)) => input["has"] = json!(text),
                    None => {}
                }
                self.expect("attribute", input)
            }
            Step::Storage { area, key, value } => {
                self.session.ask(&SCENE, "store", scene::store_input(self.base, *area, key, value))
            }
            Step::Stub(answer) => scene::stub(self.session, answer).map(|()| Answer::done()),
            Step::Allow(_) => Ok(Answer::done()),
        }
    }

    /// Whether the page shows anything, now or within the wait.
    pub fn has_content(&self) -> Result<bool, DriverError> {
        Ok(self.expect("content", Value::Null)?.ok)
    }

    fn navigate(
        &self,
        command: impl Future<Output = Result<(), fantoccini::error::CmdError>>,
    ) -> Result<Answer, DriverError> {
        match self.session.wait(command) {
            // The examination that follows finds the browser's error page, and says so.
            Err(DriverError::Refused(why)) if why.contains("net::") => Ok(Answer::done()),
            other => other.map(|()| Answer::done()),
        }
    }

    /// With a mouse, also on a touch screen.
    fn hover(&self, selector: &str) -> Result<Answer, DriverError> {
        let aim = self.expect("aim", json!({"selector": selector}))?;
        if aim.ok {
            let (x, y) = aim.point;
            let actions = json!([{"type": "pointerMove", "x": x, "y": y, "duration": 0}]);
            self.act(json!({"type": "pointer", "id": "mouse", "actions": actions}))?;
        }
        Ok(aim)
    }

    fn upload(
        &self,
        selector: &str,
        path: &str,
        text: Option<&str>,
    ) -> Result<Answer, DriverError> {
        let Some(bytes) = text.map(str::as_bytes).or(self.uploads.get(path).map(Vec::as_slice))
        else {
            let advice = "commit one of at most 10 MB there, or give `text`";
            return Ok(Answer::failed(format!("the repository has no file {path}; {advice}")));
        };
        let name = path.rsplit('/').next();
        let file = json!({"name": name, "type": mime_guess::from_path(path).first_raw().unwrap_or_default()});
        let content = base64::engine::general_purpose::STANDARD.encode(bytes);
        self.expect("upload", json!({"selector": selector, "file": file, "content": content}))
    }

    /// Polls until the answer is yes. A no is final only if that poll began after the time limit.
    fn poll(&self, look: impl Fn() -> Result<Answer, DriverError>) -> Result<Answer, DriverError> {
        let start = Instant::now();
        loop {
            let last = start.elapsed() >= self.patience;
            let answer = look()?;
            if answer.ok || answer.r#final || last {
                return Ok(answer);
            }
            self.session.pause()?;
            self.session.pause()?;
        }
    }

    fn expect(&self, function: &str, input: Value) -> Result<Answer, DriverError> {
        self.poll(|| self.session.ask(&ELEMENTS, function, input.clone()))
    }

    fn scroll(&self, input: Value) -> Result<Answer, DriverError> {
        self.session.ask::<()>(&STATE, "scroll", input).map(|()| Answer::done())
    }

    /// The driver reports every tap as a success. So ask the page first what is at that point, and
    /// afterwards what was hit.
    fn tap(&self, selector: &str) -> Result<Answer, DriverError> {
        let aim = self.expect("aim", json!({"selector": selector}))?;
        if !aim.ok {
            return Ok(aim);
        }
        let kind = if self.touch { "touch" } else { "mouse" };
        let actions = json!([
            {"type": "pointerMove", "x": aim.point.0, "y": aim.point.1, "duration": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        self.act(json!({"type": "pointer", "id": kind, "parameters": {"pointerType": kind}, "actions": actions}))?;
        self.expect("landed", Value::Null)
    }

    fn fill(&self, selector: &str, text: &str) -> Result<Answer, DriverError> {
        let mut ready = self.tap(selector)?;
        if ready.ok {
            ready = self.expect("select", json!({"selector": selector}))?;
        }
        if !ready.ok {
            return Ok(ready);
        }
        let keys = text.chars().chain(text.is_empty().then_some(BACKSPACE));
        self.keys(keys.flat_map(|key| [stroke("keyDown", key), stroke("keyUp", key)]).collect())
    }

    fn keys(&self, strokes: Vec<Value>) -> Result<Answer, DriverError> {
        // In batches, so that a long text is not taken for a page that hangs.
        for batch in strokes.chunks(40) {
            self.act(json!({"type": "key", "id": "keyboard", "actions": batch}))?;
        }
        Ok(Answer::done())
    }

    fn act(&self, source: Value) -> Result<(), DriverError> {
        self.session.post("actions", json!({"actions": [source]})).map(drop)
    }
}

fn stroke(kind: &str, key: char) -> Value {
    json!({"type": kind, "value": if key == '\n' { '\u{e006}' } else { key }})
}

/// An address without the site's own origin, whose port differs between the two sides.
pub fn shown<'a>(address: &'a Url, base: &Url) -> &'a str {
    if address.origin() == base.origin() {
        &address[url::Position::BeforePath..]
    } else {
        address.as_str()
    }
}

/// The address of the path `page` on the site at `base`.
pub fn address(base: &Url, page: &str) -> String {
    format!("{}{page}", base.as_str().trim_end_matches('/'))
}

fn is_at(wanted: &UrlMatch, here: &Url, base: &Url) -> bool {
    match wanted {
        UrlMatch::Has(part) => {
            let encoded =
                base.join(&format!("/{part}")).map(|url| shown(&url, base)[1..].to_owned());
            let here = shown(here, base);
            here.contains(part)
                || (!part.is_ascii() && encoded.is_ok_and(|part| here.contains(&part)))
        }
        UrlMatch::Is(page) => Url::parse(&address(base, page)).is_ok_and(|wanted| {
            wanted.origin() == here.origin()
                && wanted.path().trim_end_matches('/') == here.path().trim_end_matches('/')
                && wanted.query().is_none_or(|query| here.query() == Some(query))
                && wanted.fragment().is_none_or(|fragment| here.fragment() == Some(fragment))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_compared_in_the_parts_that_the_check_gives() {
        let base = Url::parse("http://127.0.0.1:4000").unwrap();
        let here = base.join("/café/?q=1#top").unwrap();
        for (page, expected) in
            [("/café", true), ("/café#top", true), ("/café?q=2", false), ("/", false)]
        {
            assert_eq!(is_at(&UrlMatch::Is(page.into()), &here, &base), expected, "{page}");
        }
        for (part, expected) in [("q=1", true), ("café", true), ("4000", false)] {
            assert_eq!(is_at(&UrlMatch::Has(part.into()), &here, &base), expected, "{part}");
        }
    }
}
