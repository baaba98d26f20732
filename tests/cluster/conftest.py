"""Real servers for the tests of scaling out. Each listens only on an address of this machine."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from scenemill.pipelines.run.folder import RunFolder

BIN = Path(sys.executable).parent


class Servers:
    """Starts processes, and ends them with the test."""

    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        self.environment = os.environ | {"OMP_NUM_THREADS": "1"}

    @staticmethod
    def require(program):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")

    @staticmethod
    def free_ports(count):
        with ExitStack() as stack:
            probes = [
                stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
            ]
            return [probe.getsockname()[1] for probe in probes]

    @contextmanager
    def _running(self, command):
        with (self.folder / "servers.log").open("ab") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self.environment,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def start(self, *command):
        return self.stack.enter_context(self._running(command))

    def wait_for(self, check):
        for _ in range(600):
            with suppress(Exception):
                return check()
            time.sleep(0.1)
        pytest.fail((self.folder / "servers.log").read_text()[-3000:])

    def wait_for_port(self, host, port):
        self.wait_for(lambda: socket.create_connection((host, port), 1).close())

    def dask(self, host="127.0.0.1", workers=(((), "127.0.0.1"),) * 2):
        """A scheduler, and a worker for each (command prefix, address). Returns its address."""
        from distributed import Client

        port, http = self.free_ports(2)
        address = f"tcp://{host}:{port}"
        quiet = ["--no-dashboard", "--dashboard-address"]
        self.start(
            BIN / "dask", "scheduler", "--host", host, "--port", port, *quiet, f"{host}:{http}"
        )
        self.dask_workers = [
            self.start(
                *[*prefix, BIN / "dask", "worker", address, "--host", own, "--nthreads", 1],
                *["--no-nanny", *quiet, f"{own}:0"],
            )
            for prefix, own in workers
        ]
        self.wait_for_port(host, port)
        with Client(address) as client:
            client.wait_for_workers(len(workers), timeout=90)
        return address

    def s3(self, monkeypatch, host="127.0.0.1"):
        """SeaweedFS with an empty `s3://bucket`, and an environment that leads only to it."""
        import boto3
        from s3fs import S3FileSystem

        self.require("weed")
        ports = iter(self.free_ports(8))
        flags = {
            f"-{part}.{kind}": next(ports)
            for part in ("master", "volume", "filer", "s3")
            for kind in ("port", "port.grpc")
        }
        settings = {
            "AWS_ENDPOINT_URL": f"http://{host}:{flags['-s3.port']}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": host,
            "no_proxy": host,
        }
        self.environment |= settings
        self.s3_settings = settings
        S3FileSystem.clear_instance_cache()  # those hold an earlier server's address
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        (self.folder / "weed").mkdir()
        self.start(
            *["weed", "server", "-s3", "-dir=weed", f"-ip={host}", f"-ip.bind={host}"],
            *["-master.volumeSizeLimitMB=64", "-volume.max=32", "-master.telemetry=false"],
            "-s3.port.iceberg=0",
            *(f"{flag}={port}" for flag, port in flags.items()),
        )
        self.wait_for_port(host, flags["-s3.port"])
        client = boto3.session.Session().client("s3")
        self.wait_for(lambda: client.create_bucket(Bucket="bucket"))
        self.wait_for(lambda: client.put_object(Bucket="bucket", Key="ready", Body=b"1"))
        return client


@pytest.fixture
def servers(tmp_path):
    with ExitStack() as stack:
        yield Servers(stack, tmp_path)


@pytest.fixture(scope="module")
def shared_s3(tmp_path_factory):
    """The environment of one S3 server for a whole module, since it takes long to start."""
    with ExitStack() as stack:
        servers = Servers(stack, tmp_path_factory.mktemp("s3"))
        with pytest.MonkeyPatch.context() as patch:
            servers.s3(patch)
        yield servers.s3_settings


@pytest.fixture(scope="session")
def undisturbed(trained_run):
    """The short run's output for each stage."""
    run = RunFolder(trained_run.folder)
    return {stage: run.output(stage) for stage in run.stages}
