//! Sends each log line to the file of the role that wrote it, and to the screen.

use std::cell::Cell;
use std::fmt::Debug;

use relay_project::Project;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

thread_local! {
    /// The role that this thread runs.
    pub(crate) static ROLE: Cell<&'static str> = const { Cell::new("relay") };
}

struct Lines<F> {
    project: Project,
    show: F,
}

/// From now on, `tracing` lines go to the roles' logs and to `show`, as one line each and with no
/// secret.
pub fn start_logging(project: &Project, show: impl Fn(&str) + Send + Sync + 'static) {
    // This fails only if logging has been started already.
    let _ =
        tracing_subscriber::registry().with(Lines { project: project.clone(), show }).try_init();
}

impl<S: Subscriber, F: Fn(&str) + Send + Sync + 'static> Layer<S> for Lines<F> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        if level > Level::INFO || !event.metadata().target().starts_with("night_relay") {
            return;
        }
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| message = format!("{value:?}"));
        let line =
            relay_process::plain_text(&self.project.redact(&message)).replace(['\n', '\r'], " ");
        let role = ROLE.get();
        self.project.home.log(role, level.as_str(), &line);
        let label = match level {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        (self.show)(&format!(
            "{} {role:<8} {label}{line}",
            chrono::Local::now().format("%H:%M:%S")
        ));
    }
}
