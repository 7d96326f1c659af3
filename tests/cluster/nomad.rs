//! Starts a Nomad server and two clients on loopback, none of which calls anything outside.

use std::net::TcpListener;

use relay_testkit::{Night, Running, wait_until};
use serde_json::{Value, json};

/// It ends with its night.
pub struct Cluster<'a> {
    night: &'a Night,
    address: String,
    server: Running,
    workers: [Running; 2],
}

impl<'a> Cluster<'a> {
    pub fn start(night: &'a Night) -> Self {
        let held = [(); 5].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [http, rpc, serf, first, second] =
            held.map(|listener| listener.local_addr().unwrap().port());
        let role = json!({"enabled": true, "bootstrap_expect": 1, "min_heartbeat_ttl": "1s", "heartbeat_grace": "6s"});
        let server = agent(
            night,
            "server",
            json!({"ports": {"http": http, "rpc": rpc, "serf": serf}, "server": role}),
        );
        // A client that comes before this is turned away for half a minute.
        server.wait_for_text("initialized keyring");
        let workers = [(0, first), (1, second)].map(|(number, http)| {
            let options = json!({
                "fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean,consul,vault",
                "driver.allowlist": "raw_exec",
            });
            let role = json!({
                "enabled": true, "servers": [format!("127.0.0.1:{rpc}")], "options": options, "cpu_total_compute": 2000,
                "network_interface": if cfg!(target_os = "linux") { "lo" } else { "lo0" },
            });
            let plugin = json!({"raw_exec": {"config": {"enabled": true}}});
            agent(
                night,
                &format!("worker-{number}"),
                json!({"ports": {"http": http}, "client": role, "plugin": plugin}),
            )
        });
        let cluster = Self { night, address: format!("http://127.0.0.1:{http}"), server, workers };
        wait_until("two workers", || {
            cluster.list("nodes").iter().filter(|node| node["Status"] == "ready").count() == 2
        });
        cluster
    }

    /// Lines of `relay.yaml`, with `more` in the section `nomad`.
    pub fn settings(&self, more: &str) -> String {
        format!(
            "runner: nomad\nnomad: {{address: '{}', cpu: 100, memory: 1GB, {more}}}",
            self.address
        )
    }

    pub fn jobs(&self) -> usize {
        self.list("jobs").len()
    }

    /// Kills the client that has this folder.
    pub fn kill_worker_of(&self, folder: &str) {
        self.workers[usize::from(folder.contains("worker-1"))].signal("KILL");
    }

    pub fn kill_server(&self) {
        self.server.signal("KILL");
    }

    fn list(&self, what: &str) -> Vec<Value> {
        serde_json::from_str(
            &self.night.sh(&format!("NOMAD_ADDR={} nomad operator api /v1/{what}", self.address)),
        )
        .unwrap()
    }
}

fn agent(night: &Night, name: &str, mut config: Value) -> Running {
    let alone = json!({
        "name": name, "data_dir": night.path(name), "bind_addr": "127.0.0.1", "disable_update_check": true,
        "advertise": {"http": "127.0.0.1", "rpc": "127.0.0.1", "serf": "127.0.0.1"},
        "consul": {"server_auto_join": false, "client_auto_join": false, "auto_advertise": false},
    });
    config.as_object_mut().unwrap().extend(alone.as_object().unwrap().clone());
    night.write(&format!("../{name}.json"), config.to_string());
    night.write(&format!("../{name}-home/.keep"), "");
    let mut command = night.command("nomad");
    command
        .current_dir(night.path(""))
        .env("HOME", night.path(&format!("{name}-home")))
        .env("SHELL", "/bin/bash");
    // A worker has nothing of the owner's.
    command.env_remove("XDG_CONFIG_HOME").env_remove("RELAY_HOME").env_remove("NIGHT");
    night.spawn(command.args(["agent", "-config", &format!("{name}.json")]))
}
