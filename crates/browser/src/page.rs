//! The open tab: making it fresh, and asking it questions through the scripts in `page/`.

use std::time::Instant;

use base64::Engine;
use relay_checks::Viewport;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::logs::Entry;
use crate::session::{DriverError, Session};

/// One of the scripts that run in the page. Each defines `calls`, the functions that may be asked
/// for.
pub struct Script(&'static str);

pub const STATE: Script = Script(include_str!("page/state.js"));
pub const ELEMENTS: Script =
    Script(concat!(include_str!("page/find.js"), include_str!("page/elements.js")));
pub const SCENE: Script = Script(include_str!("page/scene.js"));
pub const OVERFLOW: Script = Script(include_str!("page/overflow.js"));

/// The page at one moment.
#[derive(Deserialize)]
pub struct PageState {
    /// The page is visible and its animation frames tick.
    pub seeing: bool,
    /// Nothing moved or loaded for a few frames.
    pub still: bool,
    pub address: String,
    pub status: u16,
}

impl Session<'_> {
    /// Calls `function` of `script` in the page. A call that a navigation cuts off is made again.
    pub fn ask<T: DeserializeOwned>(
        &self,
        script: &Script,
        function: &str,
        input: Value,
    ) -> Result<T, DriverError> {
        // The answer is wrapped because an interrupted script answers null.
        let source = format!(
            "{}\nreturn Promise.resolve(calls.{function}(arguments[0])).then(a => [a ?? null]);",
            script.0
        );
        let start = Instant::now();
        loop {
            let answer =
                self.wait(self.client.execute(&source, vec![input.clone()])).and_then(|answer| {
                    serde_json::from_value::<(T,)>(answer)
                        .map_err(|error| DriverError::Refused(error.to_string()))
                });
            match answer {
                Err(DriverError::Refused(_)) if start.elapsed() < self.limit => self.pause()?,
                answer => return answer.map(|(answer,)| answer),
            }
        }
    }

    /// Has `function` of `script` called in each page that this tab loads, before the page's own
    /// scripts. Gives what removes it again.
    pub fn on_each_load(
        &self,
        script: &Script,
        function: &str,
        input: &Value,
    ) -> Result<Value, DriverError> {
        let source = format!("(() => {{\n{}\ncalls.{function}({input});\n}})();", script.0);
        self.cdp("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}))
    }

    /// The state of the page. It waits until the page is visible and is being drawn.
    pub fn page_state(&self) -> Result<PageState, DriverError> {
        let start = Instant::now();
        loop {
            let page_state: PageState = self.ask(&STATE, "pulse", Value::Null)?;
            if page_state.seeing {
                return Ok(page_state);
            }
            if start.elapsed() > self.limit {
                return Err(DriverError::Stuck(
                    "the page is not visible, or draws no animation frames".into(),
                ));
            }
            // A link may have opened another tab in front of this one.
            self.cdp("Page.bringToFront", json!({}))?;
            self.pause()?;
        }
    }

    /// Leaves one empty tab at `viewport`, with nothing remembered of `origins`.
    pub fn reset(&self, viewport: Viewport, origins: &[String]) -> Result<(), DriverError> {
        // Only a new tab is rid of session storage, history and `window.name`.
        let old = self.wait(self.client.windows())?;
        let tab = self.wait(self.client.new_window(true))?.handle;
        self.wait(self.client.switch_to_window(tab))?;
        for handle in old {
            self.cdp("Target.closeTarget", json!({"targetId": String::from(handle)}))?;
        }
        // A page may still write to storage while it closes.
        let start = Instant::now();
        while self.wait(self.client.windows())?.len() > 1 {
            if start.elapsed() > self.limit {
                return Err(DriverError::Stuck("a tab does not close".into()));
            }
            self.pause()?;
        }
        // Cookies are shared between ports, and so between the candidate and the control.
        self.cdp("Network.clearBrowserCookies", json!({}))?;
        for origin in origins {
            self.cdp(
                "Storage.clearDataForOrigin",
                json!({"origin": origin, "storageTypes": "all"}),
            )?;
        }
        self.emulate(viewport)
    }

    /// Sets up a tab that has shown no page yet.
    pub fn emulate(&self, viewport: Viewport) -> Result<(), DriverError> {
        self.cdp("Network.setCacheDisabled", json!({"cacheDisabled": true}))?;
        let (width, height) = viewport.size();
        let touch = viewport.touch();
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": touch});
        self.cdp("Emulation.setDeviceMetricsOverride", metrics)?;
        if touch {
            self.cdp(
                "Emulation.setTouchEmulationEnabled",
                json!({"enabled": true, "maxTouchPoints": 5}),
            )?;
        }
        self.log("browser")?;
        self.log("performance").map(drop)
    }

    /// The entries of a log since it was last read.
    pub fn log(&self, kind: &str) -> Result<Vec<Entry>, DriverError> {
        serde_json::from_value(self.post("se/log", json!({"type": kind}))?)
            .map_err(|error| DriverError::Refused(format!("the {kind} log is unreadable: {error}")))
    }

    /// The viewport as a PNG.
    pub fn screenshot(&self) -> Result<Vec<u8>, DriverError> {
        let shot = self.cdp("Page.captureScreenshot", json!({"optimizeForSpeed": true}))?;
        let png = shot["data"]
            .as_str()
            .and_then(|data| base64::engine::general_purpose::STANDARD.decode(data).ok());
        png.ok_or_else(|| DriverError::Refused("the screenshot is unreadable".into()))
    }
}
