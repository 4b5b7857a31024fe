"""PostgreSQL, PgBouncer, Redis and Azurite servers of our own, on free loopback ports."""

import base64
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import trustme

from tests.shared import unavailable


def free_port():
    """Below those that the system hands out, which any connection could take before the server starts."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 11_000 + secrets.randbelow(21_000)))
            return probe.getsockname()[1]


def wait_for(condition, seconds=90, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stalled_request(port, request, **headers):
    """A connection that has sent a request's head, and then does nothing."""
    client = socket.socket()
    # With loopback's own large packets, the system would buffer megabytes before the server noticed.
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1000)
    client.settimeout(60)
    client.connect(("127.0.0.1", port))
    lines = [f"{request} HTTP/1.1", "Host: localhost", *(f"{k.replace('_', '-')}: {v}" for k, v in headers.items())]
    client.sendall("\r\n".join([*lines, "", ""]).encode())
    return client


def program(name):
    # Debian keeps PostgreSQL's programs, and PgBouncer, off the PATH.
    folders = [*sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True), os.environ["PATH"]]
    folders.append("/usr/sbin")
    return shutil.which(name, path=os.pathsep.join(folders)) or unavailable(f"{name} is not installed")


class Server:
    def __init__(self, port=None):
        self.port = port or free_port()
        self.process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="batchdeck-test-"))
        self.prepare()
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class Postgres(Server):
    # Immediate shutdown: clients are cut off, and the next start recovers from the log.
    stop_signal = signal.SIGQUIT

    def __init__(self, port=None, *, durable=False):
        super().__init__(port)
        self.durable = durable
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None

    def url(self, database="postgres"):
        return f"postgres://batchdeck@127.0.0.1:{self.port}/{database}"

    def create(self, database):
        self.run(f"CREATE DATABASE {database}")

    def run(self, *statements):
        subprocess.run([program("psql"), *(f"-qc{each}" for each in statements), self.url()], check=True)

    def prepare(self):
        command = [program("initdb"), "-U", "batchdeck", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync", "data"]
        if self.user:
            shutil.chown(self.folder, self.user)
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def start(self):
        options = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300"]
        options += [] if self.durable else ["fsync=off"]
        command = [program("postgres"), "-D", "data", "-p", str(self.port), *(f"--{option}" for option in options)]
        self.process = subprocess.Popen(command, cwd=self.folder, user=self.user, stderr=subprocess.DEVNULL)
        ready = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_for(lambda: subprocess.run(ready).returncode == 0, what="PostgreSQL")


class PgBouncer(Server):
    """In transaction mode, with few sessions, which it hands out in turn."""

    stop_signal = signal.SIGKILL

    def __init__(self, postgres):
        super().__init__()
        self.postgres = postgres

    def url(self, database="postgres"):
        return f"postgres://batchdeck@127.0.0.1:{self.port}/{database}"

    def prepare(self):
        self.folder.chmod(0o755)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port} user=batchdeck\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )

    def start(self):
        command = [program("pgbouncer"), "--quiet", "pgbouncer.ini"]
        self.process = subprocess.Popen(command, cwd=self.folder, user=self.postgres.user)
        wait_for(lambda: listening(self.port), what="PgBouncer")


class Redis(Server):
    stop_signal = signal.SIGKILL

    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def options(self):
        return ["--port", self.port]

    def start(self):
        command = [program("redis-server"), "--bind", "127.0.0.1", "--save", "", *map(str, self.options())]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_for(lambda: listening(self.port), what="Redis")


class RedisShard(Redis):
    """As on Azure: TLS only, with a certificate for the name alone, while redirections give the IP address."""

    def __init__(self, authority):
        super().__init__()
        self.authority, self.bus_port = authority, free_port()

    def url(self):
        return f"rediss://localhost:{self.port}/0?ssl_ca_certs={self.folder}/ca.pem"

    def prepare(self):
        self.authority.cert_pem.write_to_path(self.folder / "ca.pem")
        self.authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(self.folder / "own.pem")

    def options(self):
        tls = "--tls-cert-file own.pem --tls-key-file own.pem --tls-ca-cert-file ca.pem --tls-auth-clients no"
        cluster = f"--cluster-enabled yes --tls-cluster yes --cluster-port {self.bus_port}"
        return f"--port 0 --tls-port {self.port} {tls} {cluster}".split()

    def ask(self, *command):
        options = ["--tls", "--cacert", self.folder / "ca.pem", "-p", self.port, *command]
        return subprocess.check_output([program("redis-cli"), *map(str, options)], text=True).strip()


class Azurite(Server):
    """Microsoft's emulator of Blob Storage. It takes bearer tokens only over HTTPS, whoever signed them."""

    stop_signal = signal.SIGKILL
    account, key = "teststore", base64.b64encode(b"not-a-real-key").decode()

    def url(self):
        return f"https://127.0.0.1:{self.port}/{self.account}"

    def __enter__(self):
        self.program = program("azurite-blob")
        return super().__enter__()

    def prepare(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.folder / "own.pem")

    def start(self):
        options = "--blobHost 127.0.0.1 --oauth basic --cert own.pem --key own.pem --inMemoryPersistence"
        command = [self.program, "--disableTelemetry", "--silent", "--blobPort", str(self.port), *options.split()]
        environment = os.environ | {"AZURITE_ACCOUNTS": f"{self.account}:{self.key}"}
        self.process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=subprocess.DEVNULL)
        wait_for(lambda: listening(self.port), what="Azurite")


@contextmanager
def redis_cluster():
    """Two shards, each with half of the slots."""
    authority = trustme.CA()
    with RedisShard(authority) as first, RedisShard(authority) as second:
        first.ask("cluster", "addslotsrange", 0, 8191)
        second.ask("cluster", "addslotsrange", 8192, 16383)
        first.ask("cluster", "meet", "127.0.0.1", second.port, second.bus_port)
        shards = (first, second)
        wait_for(lambda: all("cluster_state:ok" in each.ask("cluster", "info") for each in shards), what="the cluster")
        yield shards
