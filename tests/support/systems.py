"""The product as real processes on loopback: embedded, or as docker-compose.yml describes it."""

import os
import pwd
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import yaml

from tests.support.apps import cli, eventually
from tests.support.places import ROOT, SEARCH_PATH, TRAFOLENS, program
from trafolens.settings import Settings

COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
HTTP_SERVICES = [name for name, service in COMPOSE.items() if "serve" in service["command"]]
SHORT_LEASE = {"TRAFOLENS_JOB_LEASE_S": "8"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(client, path):
    with suppress(httpx.TransportError):
        return client.get(path).is_success
    return False


class System:
    """Processes that a test started, and a client of them."""

    def __init__(self):
        # Not under pytest's own folder, which PostgreSQL's and nginx's accounts cannot enter.
        self.root = Path(tempfile.mkdtemp(prefix="trafolens-"))
        self.root.chmod(0o755)
        self.data_dir = self.root / "data"
        self.processes = {}
        self.url, self.headers = None, {}
        self.extra_environment = {}

    def spawn(self, name, command, environment=None, **options):
        with (self.root / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command,
                env=os.environ | {"PATH": SEARCH_PATH} | (environment or {}) | self.extra_environment,
                cwd=self.root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        return self.processes[name]

    def log(self, name):
        return (self.root / f"{name}.log").read_text()

    def new_client(self, **options):
        return httpx.Client(base_url=self.url, headers=self.headers, timeout=60, trust_env=False, **options)

    def kill(self, name):
        """End a process and its children at once, as `docker kill` or a power cut would."""
        process = self.processes.pop(name)
        with suppress(psutil.NoSuchProcess):
            for member in [
                psutil.Process(process.pid),
                *psutil.Process(process.pid).children(recursive=True),
            ]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()

    def stop(self, name, how=signal.SIGTERM):
        process = self.processes.pop(name)
        process.send_signal(how)
        return process.wait(timeout=60)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            for log in self.root.glob("*.log"):
                print(log.name, log.read_text()[-3000:])
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if "postgres" in self.processes:
            # Killed, it would leave its shared memory behind.
            self.stop("postgres", signal.SIGQUIT)
        for name in list(self.processes):
            self.kill(name)
        shutil.rmtree(self.root, ignore_errors=True)


class Embedded(System):
    """`trafolens serve`, with its own worker."""

    def __init__(self, *services, command=TRAFOLENS, environment=SHORT_LEASE):
        super().__init__()
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._command = [command, "serve", *services, "--port", str(port), "--data-dir", str(self.data_dir)]
        self._environment = environment

    def start(self):
        server = self.spawn("server", self._command, self._environment)
        self.client = self.new_client()
        eventually(lambda: answers(self.client, "/readyz") or server.poll() is not None)
        assert server.poll() is None, self.log("server")

    def restart(self, _name):
        self.start()

    def command(self, *arguments):
        return cli(*arguments, "--data-dir", self.data_dir).stdout

    def settings(self):
        return Settings(data_dir=self.data_dir)

    def workers(self):
        return psutil.Process(self.processes["server"].pid).children()


class Deployed(System):
    """The compose file's own commands, settings and gateway, each container on its own loopback address.

    Args:
        services: The containers to start besides init and postgres. A name given twice has two replicas.
    """

    def __init__(self, services=None):
        super().__init__()
        for name in ("postgres", "redis-server", "nginx", "dnsmasq", "envsubst"):
            program(name)
        wanted = [
            name for name in (COMPOSE if services is None else services) if name not in ("init", "postgres")
        ]
        self._names = ["postgres", "init"]
        for name in wanted:
            self._names.append(f"{name}.2" if name in self._names else name)
        network = f"127.{secrets.randbelow(250) + 1}.{secrets.randbelow(250)}"
        hosts = dict.fromkeys([*self._names, *COMPOSE])
        self.addresses = {name: f"{network}.{number}" for number, name in enumerate(hosts, 2)}
        self._dns = (f"{network}.1", free_port())
        self.url = f"http://{self.addresses['gateway']}:8000"
        for folder in ("deploy", "openapi"):
            shutil.copytree(ROOT / folder, self.root / folder)
        for folder in ("tmp", "var/lib/postgresql/data"):
            (self.root / folder).mkdir(parents=True)
            (self.root / folder).chmod(0o777)

    def localise(self, text, name):
        """Put this machine's folders and addresses in the place of the containers'."""
        text = re.sub(r"(?<![\w/.])/(?=(data|deploy|openapi|secrets|tmp|var)\b)", f"{self.root}/", text)
        return self.addressed(text, name)

    def addressed(self, text, name):
        """Put the containers' loopback addresses in the place of their names."""
        text = re.sub(r"0\.0\.0\.0|127\.0\.0\.1", self.addresses[name], text)
        return re.sub(r"@(\w+):", lambda host: f"@{self.addresses[host[1]]}:", text)

    def environment(self, name):
        settings = COMPOSE[name.removesuffix(".2")].get("environment", {})
        resolver = {"GATEWAY_RESOLVER": "{}:{}".format(*self._dns)}
        return SHORT_LEASE | resolver | {key: self.localise(value, name) for key, value in settings.items()}

    def settings(self):
        """Return what reaches the same database from this process."""
        names, environment = ("database_url", "password_file"), self.environment("init")
        return Settings(data_dir=self.data_dir, **{n: environment[f"TRAFOLENS_{n.upper()}"] for n in names})

    def start_container(self, name):
        service, account = COMPOSE[name.removesuffix(".2")], {}
        if name == "postgres" and os.geteuid() == 0:
            user = pwd.getpwnam("postgres")
            account = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [os.getegid(), 10001]}
        command = [self.localise(word, name) for word in service["command"]]
        return self.spawn(name, command, self.environment(name), **account)

    def command(self, *arguments):
        """Do what `docker compose run init trafolens ...` does, and return the output."""
        environment = os.environ | {"PATH": SEARCH_PATH} | self.environment("init")
        done = subprocess.run(
            [TRAFOLENS, *map(str, arguments)], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def health_check(self, name):
        form, *words = COMPOSE[name.removesuffix(".2")]["healthcheck"]["test"]
        words = [word.replace("$$", "$") for word in words]
        return ["sh", "-c", *words] if form == "CMD-SHELL" else words

    def succeeds(self, command):
        return not subprocess.run(
            command, env=os.environ | {"PATH": SEARCH_PATH}, capture_output=True
        ).returncode

    def is_healthy(self, name):
        """Run the container's own health check."""
        return self.succeeds([self.localise(word, name) for word in self.health_check(name)])

    def start(self):
        records = [f"--host-record={name.removesuffix('.2')},{ip}" for name, ip in self.addresses.items()]
        only_these = [
            "--conf-file=/dev/null",
            "--no-resolv",
            "--no-hosts",
            "--bind-interfaces",
            "--no-daemon",
        ]
        place = [f"--listen-address={self._dns[0]}", f"--port={self._dns[1]}"]
        self.spawn("dns", ["dnsmasq", *only_these, *place, *records])
        later = [name for name in self._names if name not in ("init", "postgres", "redis")]
        for name in self._names:
            if name not in later:
                self.start_container(name)
        assert self.processes.pop("init").wait(timeout=150) == 0, self.log("init")
        self.headers = {"Authorization": "Bearer " + (self.data_dir / "init/first-key").read_text().strip()}
        for name in later:
            self.start_container(name)
        for name in self.processes.keys() - {"dns"}:
            self.wait_until_healthy(name)
        self.client = self.new_client()

    def wait_until_healthy(self, name):
        process = self.processes[name]
        eventually(lambda: process.poll() is not None or self.is_healthy(name) or time.sleep(0.3), 240)
        assert process.poll() is None, self.log(name)

    def restart(self, name):
        """Start a container again, as its restart policy would."""
        if name in self.processes:
            self.kill(name)
        self.start_container(name)
        self.wait_until_healthy(name)

    def workers(self):
        return [psutil.Process(process.pid) for name, process in self.processes.items() if "worker" in name]


@contextmanager
def continuous_requests(system, path, body, clients=2, pause_s=0.025):
    """Keep posting during the block, then require that none failed. Gives the answers so far."""
    bodies, failures, done = [], [], threading.Event()

    def loop():
        with system.new_client() as client:
            while not done.wait(pause_s):
                try:
                    bodies.append(client.post(path, json=body).raise_for_status().json())
                except httpx.HTTPError as error:
                    failures.append(error)

    threads = [threading.Thread(target=loop) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        eventually(lambda: bodies or failures)
        yield bodies
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not failures, failures


def job_when(client, job_id, *states):
    """Wait until a job is in one of these states, by default any final one, and return it."""

    def probe():
        job = client.get(f"/v1/jobs/{job_id}").json()
        return job.get("state") in (*states, "succeeded", "failed", "cancelled") and job

    return eventually(probe, 240)
