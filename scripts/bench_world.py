"""A scratch world for the benchmark: a checkout, its remote and its home. Linux only: it reads /proc."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# What the scripted agent is made of, and so is not counted against the tool that runs it.
AGENT = {"sh", "dash", "bash", "sleep"}


class World:
    """The agent is a script, which ralphy finds under the name `claude`."""

    def __init__(self, home: Path, env: dict[str, str]) -> None:
        self.home, self.checkout = home, home / "checkout"
        self.env = env | {"HOME": str(home), "PATH": f"{home / 'bin'}{os.pathsep}{env['PATH']}"}

    def write(self, name: str, text: str) -> None:
        file = self.checkout / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755 if text.startswith("#!") else 0o644)

    def sh(self, script: str) -> str:
        command = ["sh", "-ec", script]
        ran = subprocess.run(command, cwd=self.checkout, env=self.env, input="", text=True, capture_output=True)
        if ran.returncode:
            raise SystemExit(f"{script} exited with {ran.returncode}:\n{ran.stdout[-2000:]}{ran.stderr[-2000:]}")
        return ran.stdout.strip()

    def seconds(self, script: str) -> float:
        started = time.monotonic()
        self.sh(script)
        return time.monotonic() - started

    def start(self, script: str) -> None:
        self.sh(f"{script} >../output 2>&1 &")

    def start_nomad(self, ports: dict[str, int]) -> None:
        """Starts a server that is its own worker, on loopback, and waits until it takes jobs."""
        clouds = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
        options = {"fingerprint.denylist": clouds, "driver.allowlist": "raw_exec"}
        settings = {
            "data_dir": str(self.home / "nomad"),
            "bind_addr": "127.0.0.1",
            "advertise": dict.fromkeys(ports, "127.0.0.1"),
            "ports": ports,
            "disable_update_check": True,
            "consul": {"server_auto_join": False, "client_auto_join": False, "auto_advertise": False},
            "server": {"enabled": True, "bootstrap_expect": 1},
            "client": {"enabled": True, "network_interface": "lo", "cpu_total_compute": 2000, "options": options},
            "plugin": {"raw_exec": {"config": {"enabled": True}}},
        }
        self.write("../nomad.json", json.dumps(settings))
        self.start("nomad agent -config ../nomad.json")
        ready = f"nomad node status -address http://127.0.0.1:{ports['http']} 2>/dev/null | grep -q ready"
        self.sh(f"timeout 60 sh -c 'until {ready}; do sleep 0.2; done'")

    def push(self) -> None:
        """Leaves it packed and on the disk, as a repository is that was not made a moment ago."""
        self.sh("git add -A; git -c gc.auto=0 commit -qm Prepare; git gc -q; git push -qu origin main; sync")

    def tasks(self, count: int) -> str:
        """Writes ralphy's task file, and gives its command."""
        tasks = [{"title": f"Task {number}", "completed": False} for number in range(count)]
        self.write("tasks.yaml", json.dumps({"tasks": tasks}))
        return "ralphy --yaml tasks.yaml --parallel --max-parallel 4 --no-browser"

    def briefs(self, count: int, dropped: bool = False) -> str:
        """The same for Relay. The briefs are pushed, or else left in the checkout."""
        for number in range(1, count + 1):
            self.write(f"queue/{number}.md", f"Task {number}.\n")
        if dropped:
            time.sleep(0.5)
        else:
            self.push()
        return "relay run"

    def wait_for(self, name: str) -> float:
        """When this file of the home appeared."""
        deadline = time.time() + 120
        while not (self.home / name).exists():
            if time.time() > deadline:
                raise SystemExit(f"{name} did not appear within two minutes:\n{(self.home / 'output').read_text()}")
            time.sleep(0.02)
        return (self.home / name).stat().st_mtime

    def processes(self, without: set[str] = AGENT) -> list[Path]:
        """Those that this world started, by their folders in /proc."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                is_ours = f"HOME={self.home}".encode() in (process / "environ").read_bytes().split(b"\0")
                if is_ours and (process / "exe").readlink().name not in without:
                    found.append(process)
        return found

    def memory(self, file: str, key: str) -> float:
        """The sum of a figure in kB, as MiB."""
        lines = [line for process in self.processes() for line in (process / file).read_text().splitlines()]
        return sum(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024

    def processor_time(self) -> float:
        """The seconds that its live threads have run, and their children that have ended."""
        processes = self.processes()
        own = sum(int(file.read_text().split()[0]) for p in processes for file in p.glob("task/*/schedstat"))
        stats = [(process / "stat").read_text().rsplit(")")[-1].split() for process in processes]
        return own / 1e9 + sum(int(stat[13]) + int(stat[14]) for stat in stats) / os.sysconf("SC_CLK_TCK")


@contextmanager
def make(env: dict[str, str], agent: str, files: int, settings: dict[str, object]) -> Iterator[World]:
    with tempfile.TemporaryDirectory(prefix="relay-bench-", ignore_cleanup_errors=True) as folder:
        world = World(Path(folder), env)
        # Some of ralphy's merges fail if its task file is tracked.
        world.write(".gitignore", "tasks.yaml\n")
        for number in range(files):
            world.write(f"src/{number // 100}/{number}.txt", f"{number}\n" * 100)
        world.write("../.gitconfig", "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n")
        result = json.dumps({"type": "result", "result": "Done.", "usage": {"input_tokens": 1, "output_tokens": 1}})
        world.write("../bin/claude", f"#!/bin/sh\n{agent}\ngit add -A; git commit -qm Work\necho '{result}'\n")
        usual = {"agent": {"provider": "command", "command": "claude"}, "test": "true", "parallel": 4}
        world.write("relay.yaml", json.dumps(usual | {"deliver": "merge"} | settings))
        world.sh("git init -q; git init -q --bare ../remote.git; git remote add origin ../remote.git")
        world.push()
        try:
            yield world
        finally:
            while processes := world.processes(without=set()):
                for process in processes:
                    with suppress(OSError):
                        os.kill(int(process.name), signal.SIGKILL)
