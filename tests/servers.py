"""Real Dask, S3, HTTP, SFTP and Jupyter servers for the tests, all on 127.0.0.1."""

import asyncio
import gzip
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from support import ROOT
lazy import asyncssh
lazy from jupyter_client import KernelManager

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
SECRET = "dummy-secret-of-the-tests"


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Process:
    def __init__(self, arguments, folder, environment):
        folder.mkdir(exist_ok=True)
        self.log = folder / "log"
        with self.log.open("wb") as log:
            self.popen = subprocess.Popen(
                [sys.executable, "-m", *map(str, arguments)],
                stdout=log,
                stderr=log,
                cwd=folder,
                env=environment,
                process_group=0,
            )

    def said(self, pattern):
        """Wait for the log to match, and return the pattern's group."""

        def match():
            assert self.popen.poll() is None, self.log.read_text()
            return pattern.search(self.log.read_text())

        return until(match)[1]

    def kill(self):
        if self.popen.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()


def clean_environment():
    """Return the environment without the settings of any real cluster, account or proxy."""
    foreign = ("DASK_", "AWS_", "FSSPEC_", "S3_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    return {
        name: value for name, value in os.environ.items() if not name.upper().startswith(foreign)
    }


def s3_variables(port):
    endpoint = f"http://127.0.0.1:{port}"
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "FSSPEC_S3_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy-key-of-the-tests",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


class S3:
    """moto's server. `environment` points a process at it."""

    def __init__(self, folder):
        self.port = closed_port()
        self.environment = clean_environment() | s3_variables(self.port)
        arguments = ["moto.server", "--host", "127.0.0.1", "--port", self.port]
        self.process = Process(arguments, folder, self.environment)

    def is_up(self):
        assert self.process.popen.poll() is None, self.process.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Dask:
    """A `dask scheduler`, and the `dask worker` processes that are added to it."""

    def __init__(self, folder, environment):
        self._folder, self._environment = folder, environment
        self._file = folder / "scheduler.json"
        self.processes = []
        self._start("scheduler", ["--port", 0, "--scheduler-file", self._file], {})

    @property
    def address(self):
        def read():
            with suppress(OSError, ValueError):
                return json.loads(self._file.read_text())["address"]

        return until(read)

    def add_worker(self, threads=1, **variables):
        options = ["--nthreads", threads, "--memory-limit", f"{threads}GiB", "--no-nanny"]
        variables = {"PYTHONHASHSEED": str(len(self.processes))} | variables
        return self._start("worker", [self.address, *options], variables)

    def _start(self, role, arguments, variables):
        folder = self._folder / f"{role}-{len(self.processes)}"
        place = {"PYTHONPATH": str(ROOT), "TMPDIR": str(folder)}
        command = ["dask", role, *arguments, *LOOPBACK]
        self.processes.append(Process(command, folder, self._environment | place | variables))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            process.kill()


@contextmanager
def serving(files, has_ranges=True, gzips=False, headers=(), fault=lambda: None):
    """Serve `files` over HTTP. Give the address, and the list of the ranges asked for.

    For each request `fault` may return a status, or "cut" to send half of the body.
    """
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            data, extra = files.get(self.path.partition("?")[0]), dict(headers)
            status = 404 if data is None else 200
            if gzips and "gzip" in self.headers.get("Accept-Encoding", ""):
                data, extra["Content-Encoding"] = gzip.compress(data), "gzip"
            if data and has_ranges and (wanted := self.headers["Range"]):
                first, last = map(int, re.findall(r"\d+", wanted))
                status, data = 206, data[first : last + 1]
                asked.append((first, last))
            failure, data = fault(), data or b""
            self.send_response(failure if isinstance(failure, int) else status)
            for name, value in (extra | {"Content-Length": str(len(data))}).items():
                self.send_header(name, value)
            self.end_headers()
            return data[: len(data) // 2] if failure == "cut" else data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@contextmanager
def serving_sftp(folder, known_hosts):
    """Serve `folder` over SFTP, note its key in the file `known_hosts`, and give its URL."""
    key = asyncssh.generate_private_key("ssh-ed25519")

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, _user, password):
            return password == SECRET

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Server,
            server_host_keys=[key],
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(folder)),
        )

    with asyncio.Runner() as runner:
        server, done = runner.run(listen()), threading.Event()
        thread = threading.Thread(target=runner.run, args=[asyncio.to_thread(done.wait)])
        thread.start()
        try:
            known_hosts.write_text(
                f"[127.0.0.1]:{server.get_port()} {key.export_public_key().decode()}"
            )
            yield f"sftp://me:{SECRET}@127.0.0.1:{server.get_port()}"
        finally:
            done.set()
            thread.join()
            server.close()


@contextmanager
def notebook(folder):
    """Yield a function that runs a cell, and returns its result or error, if it shows one."""

    def cell(code):
        messages = []
        client.execute_interactive(code, output_hook=messages.append, timeout=120)
        shown = (one for one in messages if one["msg_type"] in ("execute_result", "error"))
        return next((message["content"] for message in shown), None)

    places = dict.fromkeys(["IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"], str(folder))
    with mock.patch.dict(os.environ, places):
        manager = KernelManager(ip="127.0.0.1")
        manager.start_kernel(cwd=folder)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=60)
        yield cell
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
