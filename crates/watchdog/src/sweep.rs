//! Makes the kill switch hold when the processes that should obey it cannot.

use std::thread;
use std::time::Duration;

use relay_home::{BuildDir, Liveness};
use relay_role::PassContext;

const GRACE: Duration = Duration::from_secs(2);

/// Ends what a dead or frozen build or reviewer has left running. A healthy one is left to save its
/// work and end.
pub(crate) fn enforce_switch(context: &PassContext) {
    let project = context.project;
    let Some(switch) = project.switch() else { return };
    // Adopting a job on a cluster starts a process that sees the switch and stops the job. If that
    // fails, the next pass tries again.
    project.home.builds().iter().for_each(|build| drop(relay_build::adopt(project, build)));
    let cannot_stop_itself =
        |build: &BuildDir| !build.is_running() || matches!(build.liveness(), Liveness::Frozen(_));
    let builds = project
        .home
        .builds()
        .into_iter()
        .filter(cannot_stop_itself)
        .map(|build| format!("build/{}", build.key));
    let review = (!matches!(project.home.liveness("reviewer"), Liveness::Running(_)))
        .then(|| "review".into());
    let scopes: Vec<String> = builds.chain(review).collect();
    context.allow(2 * GRACE);
    thread::scope(|threads| {
        let sweeps: Vec<_> = scopes
            .iter()
            .map(|scope| threads.spawn(|| project.marker(scope).sweep(GRACE)))
            .collect();
        for (scope, sweep) in scopes.iter().zip(sweeps) {
            if let Ok(ended @ 1..) = sweep.join() {
                context.record_event(
                    "swept",
                    None,
                    &format!(
                        "ended what {scope} left running ({ended}), as {} is set",
                        switch.file()
                    ),
                );
            }
        }
    });
}
