//! Alerts from the door to the sink. These sit inside the crate so that they can move the clock.

mod outbox;
mod sinks;

use std::path::Path;

use chrono::{TimeDelta, Utc};
use relay_config::{Config, Variables};
use relay_process::Marker;
use relay_testkit::{Reply, Server};

use crate::Alerts;

fn alerts(dir: &Path, sinks: &str) -> Alerts {
    let config =
        Config::parse(&format!("alerts: {sinks}"), &Variables::from([("PHONE", "+15550100")]))
            .unwrap();
    Alerts::new(dir, &config, "shop", Marker::new(&format!("alerts{}", std::process::id()), ""))
        .run_commands_in(dir)
}

fn hook(server: &Server) -> String {
    format!("{{webhook: '{}/s3cret'}}", server.url())
}

fn listener() -> Server {
    Server::start(|_| Reply::new(200, ""))
}

/// Each message as `event text`.
fn heard(server: &Server) -> Vec<String> {
    let line =
        |body: serde_json::Value| format!("{} {}", body["event"], body["text"]).replace('"', "");
    server.requests().iter().map(|request| line(request.json())).collect()
}

/// Flushes at so many seconds after the time of this call.
fn clock(alerts: &Alerts) -> impl Fn(i64) {
    let start = Utc::now();
    move |seconds| alerts.flush_at(&|| start + TimeDelta::seconds(seconds))
}
