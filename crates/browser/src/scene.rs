//! What a check puts in place of the real thing: stored values, answers to requests and to dialogs.

use relay_checks::{Dialog, Step, StorageArea, Stub};
use serde_json::{Value, json};
use url::Url;

use crate::page::SCENE;
use crate::session::{DriverError, Session};

/// Sets the scene for a page that is about to load. Gives the scripts that seed its storage.
pub fn prepare(session: &Session, base: &Url, steps: &[Step]) -> Result<Vec<Value>, DriverError> {
    let mut seeds = Vec::new();
    for step in steps {
        match step {
            Step::Stub(answer) => {
                drop(session.on_each_load(&SCENE, "stub", &stub_input(answer))?)
            }
            Step::Storage { area, key, value } => {
                seeds.push(session.on_each_load(
                    &SCENE,
                    "store",
                    &store_input(base, *area, key, value),
                )?);
            }
            _ => {}
        }
    }
    Ok(seeds)
}

/// A later load must find what the page has stored since.
pub fn stop_seeding(session: &Session, seeds: Vec<Value>) -> Result<(), DriverError> {
    let remove = |seed| session.cdp("Page.removeScriptToEvaluateOnNewDocument", seed).map(drop);
    seeds.into_iter().try_for_each(remove)
}

/// Stubs the open page's requests, and those of the pages after it.
pub fn stub(session: &Session, answer: &Stub) -> Result<(), DriverError> {
    let input = stub_input(answer);
    session.on_each_load(&SCENE, "stub", &input)?;
    session.ask(&SCENE, "stub", input)
}

pub fn store_input(base: &Url, area: StorageArea, key: &str, value: &str) -> Value {
    let origin = base.origin().ascii_serialization();
    json!({"origin": origin, "session": area == StorageArea::Session, "key": key, "value": value})
}

fn stub_input(Stub { url, method, status, body }: &Stub) -> Value {
    json!({"url": url, "method": method, "status": status, "body": body})
}

/// Has the page's next dialog answered. A real one would block every command of the driver.
pub fn await_dialog(session: &Session, answer: &Dialog) -> Result<(), DriverError> {
    let input = match answer {
        Dialog::Accept(words) => json!({"accept": true, "words": words}),
        Dialog::Dismiss => json!({"accept": false}),
    };
    session.ask(&SCENE, "awaitDialog", input)
}
