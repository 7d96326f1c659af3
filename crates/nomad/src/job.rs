//! A job as Nomad is given it, and as Nomad reports on it.

use std::time::Duration;

use relay_config::{Driver, Nomad};
use serde_json::{Value, json};

/// The name of the one group and its one task.
pub(crate) const TASK: &str = "build";

/// How long a task has to save its work once it is told to stop. A client allows 30 s by default.
const KILL_TIMEOUT: Duration = Duration::from_secs(30);
/// A worker that has lost the servers for this long ends the task, whose result nobody wants any
/// more.
const DISCONNECT_TIMEOUT: Duration = Duration::from_mins(2);

/// One run of a job on a worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub id: String,
    pub node: String,
    pub state: AllocationState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AllocationState {
    Starting,
    Running,
    /// It has ended. `how` is Nomad's last message about it.
    Ended {
        how: String,
        failed: bool,
    },
    /// Its worker no longer answers the servers.
    Lost,
}

impl Allocation {
    pub(crate) fn of(stub: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let events = stub["TaskStates"][TASK]["Events"].as_array().into_iter().flatten();
        let mut informative = events.filter(|event| {
            !matches!(event["Type"].as_str(), Some("Not Restarting" | "Alloc Unhealthy"))
        });
        let state = match stub["ClientStatus"].as_str() {
            Some("pending") => AllocationState::Starting,
            Some("running") => AllocationState::Running,
            Some("lost" | "unknown") => AllocationState::Lost,
            status => {
                let how = match informative.next_back() {
                    Some(event) => text(&event["DisplayMessage"]),
                    None => text(&stub["ClientDescription"]),
                };
                AllocationState::Ended { how, failed: status != Some("complete") }
            }
        };
        Self { id: text(&stub["ID"]), node: text(&stub["NodeName"]), state }
    }
}

/// The job's specification. Nomad must neither restart nor reschedule it: Relay decides whether to
/// try again, and then submits a new job.
pub(crate) fn specification(settings: &Nomad, driver: Driver, name: &str, script: &str) -> Value {
    let task = json!({
        "Name": TASK,
        "Driver": driver.name(),
        "User": settings.user,
        "Config": {"command": "/bin/sh", "args": ["-c", script]},
        "Resources": {"CPU": settings.cpu, "MemoryMB": settings.memory / (1 << 20)},
        "KillSignal": "SIGTERM",
        "KillTimeout": KILL_TIMEOUT.as_nanos(),
        "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 5},
    });
    let group = json!({
        "Name": TASK,
        "Tasks": [task],
        "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": false},
        "Disconnect": {"StopOnClientAfter": DISCONNECT_TIMEOUT.as_nanos()},
    });
    let datacenters = Some(&settings.datacenters).filter(|named| !named.is_empty());
    json!({"Job": {
        "ID": name, "Type": "batch", "Namespace": settings.namespace, "NodePool": settings.node_pool,
        "Datacenters": datacenters, "TaskGroups": [group],
    }})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_task_has_the_chosen_driver() {
        for (driver, name) in [(Driver::default(), "raw_exec"), (Driver::Exec, "exec")] {
            let job = specification(&Nomad::default(), driver, "job", "true");
            assert_eq!(job["Job"]["TaskGroups"][0]["Tasks"][0]["Driver"], name);
        }
    }
}
