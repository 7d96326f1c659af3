//! One WebDriver session behind blocking calls, each of which has a deadline and can be cancelled.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use fantoccini::error::{CmdError, ErrorStatus};
use fantoccini::wd::{Capabilities, WebDriverCompatibleCommand};
use fantoccini::{Client, ClientBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use relay_process::Marker;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::driver::{self, Driver};
use crate::{Settings, Unavailable, one_line};

/// How often a wait looks at whether it was cancelled.
pub const TICK: Duration = Duration::from_millis(25);
/// The limit for steps that no page can slow down, such as starting the browser.
pub const START_LIMIT: Duration = Duration::from_secs(60);

const FLAGS: [&str; 11] = [
    "--headless=new",
    "--hide-scrollbars",
    "--mute-audio",
    // Headless Chromium otherwise has no mouse, and desktop pages get their touch styles.
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--no-pings",
    // The last three start renderers that no check uses, and those are a third of the work.
    "--disable-features=AutofillServerCommunication,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,Translate,\
        WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
    // A container's /dev/shm is small enough to crash an innocent tab.
    "--disable-dev-shm-usage",
];

/// Why a command gave no answer.
#[derive(Debug)]
pub enum DriverError {
    Unavailable(Unavailable),
    /// The tab hangs or has crashed: the page's doing, if it happens again in a new browser.
    Stuck(String),
    Dialog(String),
    /// The driver turned the command down, as it does while a page is being replaced.
    Refused(String),
}

impl DriverError {
    /// Turns the error into `Unavailable`. Use it when no page under review was open.
    pub fn into_unavailable(self) -> Unavailable {
        match self {
            Self::Unavailable(unavailable) => unavailable,
            Self::Stuck(cause) | Self::Dialog(cause) | Self::Refused(cause) => Unavailable::new(
                format!("the browser cannot see an empty page: {cause}"),
                "check that the machine is not overloaded, and that ChromeDriver matches Chromium",
            ),
        }
    }
}

pub struct Session<'a> {
    pub client: Client,
    /// How long a page may be silent before it counts as hanging.
    pub limit: Duration,
    runtime: Option<Runtime>,
    stop: &'a AtomicBool,
    driver: Option<Driver>,
}

impl<'a> Session<'a> {
    pub fn start(
        settings: &Settings,
        marker: &Marker,
        stop: &'a AtomicBool,
    ) -> Result<Self, Unavailable> {
        let limit = settings.patience.saturating_mul(6).max(Duration::from_secs(10));
        let capabilities = capabilities(settings, limit)?;
        let (address, driver, fix) = match &settings.webdriver {
            // Without the slash, a grid's `/wd/hub` would lose its last part.
            Some(address) => {
                let fix = "start ChromeDriver at the http:// address in the settings, or remove that setting";
                (format!("{}/", address.trim_end_matches('/')), None, Some(fix))
            }
            None => {
                let (driver, address) = Driver::start(settings, marker, stop)?;
                (address, Some(driver), None)
            }
        };
        let failed = |cause: String| {
            let fix = fix.map_or_else(crate::install::advice, Into::into);
            Unavailable::new(format!("the browser did not start: {}", one_line(&cause, 400)), &fix)
        };
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| failed(error.to_string()))?;
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let mut builder = ClientBuilder::new(connector);
        let client = finish(
            &runtime,
            stop,
            START_LIMIT,
            builder.capabilities(capabilities).connect(&address),
        )?
        .ok_or_else(|| failed(format!("no answer in {START_LIMIT:?}")))?
        .map_err(|error| failed(error.to_string()))?;
        Ok(Self { client, limit, runtime: Some(runtime), stop, driver })
    }

    /// Waits for one of the client's commands.
    pub fn wait<T>(
        &self,
        command: impl Future<Output = Result<T, CmdError>>,
    ) -> Result<T, DriverError> {
        let runtime = self.runtime.as_ref().expect("the runtime is taken only on drop");
        let hang =
            || DriverError::Stuck(format!("the page hangs: it gave no answer in {:?}", self.limit));
        let died = |cause: &str| {
            let fix = "check that the machine has memory to spare; nothing was judged";
            DriverError::Unavailable(Unavailable::new(
                format!("the browser died: {}", one_line(cause, 200)),
                fix,
            ))
        };
        let error = match finish(runtime, self.stop, self.limit, command)
            .map_err(DriverError::Unavailable)?
        {
            Some(Ok(answer)) => return Ok(answer),
            Some(Err(CmdError::Standard(error))) => error,
            // fantoccini has no name for this status of ChromeDriver's, and hands it over as a
            // parse error.
            Some(Err(error)) if error.to_string().contains("tab crashed") => return Err(crash()),
            Some(Err(error @ (CmdError::Failed(_) | CmdError::FailedC(_) | CmdError::Lost(_)))) => {
                return Err(died(&error.to_string()));
            }
            Some(Err(error)) => {
                return Err(DriverError::Refused(one_line(&error.to_string(), 200)));
            }
            None => return Err(hang()),
        };
        let first_line = error.message.lines().next().unwrap_or_default();
        Err(match error.error {
            ErrorStatus::UnexpectedAlertOpen => {
                let words = error
                    .data
                    .as_ref()
                    .and_then(|data| data["text"].as_str())
                    .unwrap_or(first_line);
                DriverError::Dialog(format!("the page opened a dialog: {:?}", one_line(words, 100)))
            }
            ErrorStatus::JavascriptError => DriverError::Refused(one_line(first_line, 200)),
            _ if first_line.contains("tab crashed") || first_line.contains("page crash") => crash(),
            _ if first_line.contains("disconnected") || first_line.contains("not reachable") => {
                died(first_line)
            }
            ErrorStatus::InvalidSessionId => died(first_line),
            ErrorStatus::Timeout => hang(),
            _ => DriverError::Refused(one_line(first_line, 200)),
        })
    }

    /// Sends a command for which fantoccini has no call.
    pub fn post(&self, path: &'static str, body: Value) -> Result<Value, DriverError> {
        self.wait(self.client.issue_cmd(PostCommand { path, body }))
    }

    /// Calls a method of the DevTools protocol on the present tab.
    pub fn cdp(&self, method: &str, params: Value) -> Result<Value, DriverError> {
        self.post("goog/cdp/execute", json!({"cmd": method, "params": params}))
    }

    /// The gap between two polls.
    pub fn pause(&self) -> Result<(), DriverError> {
        thread::sleep(TICK);
        if self.stop.load(Ordering::Relaxed) {
            Err(DriverError::Unavailable(Unavailable::Cancelled))
        } else {
            Ok(())
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        // Relay's own driver ends its browser when it is dropped. An external driver must be asked
        // to close the session. It does so only after its current command, so the request runs in
        // the background.
        let (None, Some(runtime)) = (&self.driver, self.runtime.take()) else { return };
        let client = self.client.clone();
        let (closed, done) = mpsc::channel();
        thread::spawn(move || {
            // The receiver is gone if the wait below has timed out.
            let _ = closed.send(
                finish(&runtime, &AtomicBool::new(false), START_LIMIT, client.close()).is_ok(),
            );
        });
        // A browser that does not close in time is ended with its driver.
        let _ = done.recv_timeout(Duration::from_millis(500));
    }
}

fn crash() -> DriverError {
    DriverError::Stuck("the page crashed its tab".into())
}

/// Runs `future` to its end, or gives `None` once `limit` has passed.
fn finish<T>(
    runtime: &Runtime,
    stop: &AtomicBool,
    limit: Duration,
    future: impl Future<Output = T>,
) -> Result<Option<T>, Unavailable> {
    let start = Instant::now();
    let mut future = std::pin::pin!(future);
    runtime.block_on(async {
        while start.elapsed() < limit {
            if stop.load(Ordering::Relaxed) {
                return Err(Unavailable::Cancelled);
            }
            if let Ok(value) = tokio::time::timeout(TICK, &mut future).await {
                return Ok(Some(value));
            }
        }
        Ok(None)
    })
}

fn capabilities(settings: &Settings, limit: Duration) -> Result<Capabilities, Unavailable> {
    let mut flags = FLAGS.to_vec();
    // 3 forbids downloads, which would land in the owner's home.
    let mut options =
        json!({"prefs": {"download_restrictions": 3}, "perfLoggingPrefs": {"enablePage": false}});
    if settings.webdriver.is_none() {
        options["binary"] = json!(driver::find_browser(settings)?.to_string_lossy());
        // Chromium leaves when this pipe closes, so it cannot outlive its driver.
        flags.push("--remote-debugging-pipe");
    } else if let Some(browser) = &settings.browser {
        options["binary"] = json!(browser.to_string_lossy());
    }
    if relay_process::is_root() {
        flags.push("--no-sandbox");
    }
    options["args"] = json!(flags);
    let millis = limit.as_millis() as u64;
    let entries = [
        ("goog:chromeOptions", options),
        ("goog:loggingPrefs", json!({"browser": "SEVERE", "performance": "ALL"})),
        ("timeouts", json!({"pageLoad": millis, "script": millis})),
    ];
    Ok(entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

#[derive(Debug)]
struct PostCommand {
    path: &'static str,
    body: Value,
}

impl WebDriverCompatibleCommand for PostCommand {
    fn endpoint(
        &self,
        base: &url::Url,
        session: Option<&str>,
    ) -> Result<url::Url, url::ParseError> {
        base.join(&format!("session/{}/{}", session.unwrap_or_default(), self.path))
    }

    fn method_and_body(&self, _: &url::Url) -> (http::Method, Option<String>) {
        (http::Method::POST, Some(self.body.to_string()))
    }
}
