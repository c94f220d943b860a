"""Parties reach the unit by name: through a proxy, and from another network."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
from base64 import b64encode
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pprl.client.connection import proxy_for
from tests.support.parties import Project, Unit, read

NAME = "unit.test"
"""Reserved, so no name server knows it."""
RUN_COMMANDS = "import json, sys; from tests.support.parties import run; [run(*one) for one in json.load(sys.stdin)]"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


class Tunnel(BaseHTTPRequestHandler):
    """A proxy that takes any host's name to mean loopback."""

    def do_CONNECT(self):
        self.server.asked.append((self.path, self.headers["Proxy-Authorization"]))
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as unit, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            other_end = {unit: self.connection, self.connection: unit}
            while data := (end := select.select(other_end, [], [])[0][0]).recv(65536):
                other_end[end].sendall(data)


@pytest.mark.slow
def test_an_owner_submits_through_the_proxy_in_https_proxy(unit, few_people, tmp_path, monkeypatch):
    address = unit.address.replace("127.0.0.1", NAME)
    monkeypatch.setattr(unit, "address", address)
    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.asked = []
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"http://ann:secret@127.0.0.1:{proxy.server_port}")
        project = Project(unit, tmp_path)
        project.run("a", "submit", few_people[0])
        proxy.shutdown()
    assert project.stored().submission("a").records == 100
    assert set(proxy.asked) == {(address, f"Basic {b64encode(b'ann:secret').decode()}")}

    message = project.run("a", "status", status=3).err
    assert "A proxy is set" in message
    assert "secret" not in message


@pytest.mark.parametrize(
    ("variables", "host", "proxy"),
    [
        ({"HTTPS_PROXY": "gate:3128"}, NAME, "http://gate:3128"),
        ({"HTTPS_PROXY": "http://gate", "grpc_proxy": "http://other"}, NAME, "http://other"),
        ({"http_proxy": "http://gate"}, NAME, "http://gate"),
        ({"HTTPS_PROXY": "http://gate", "NO_PROXY": "example.org, .test"}, NAME, ""),
        ({"HTTPS_PROXY": "http://gate"}, "localhost", ""),
    ],
)
def test_which_proxy_is_taken(monkeypatch, variables, host, proxy):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(f"{host}:7443") == proxy


def ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True, capture_output=True)


@pytest.fixture
def networks():
    """The names of two new network namespaces, at 192.0.2.1 and 192.0.2.2, that reach only each other."""
    if not shutil.which("ip"):
        pytest.skip("needs iproute2")
    names = [f"pprl-{os.urandom(4).hex()}" for _ in range(2)]  # not seeded, since the whole machine shares them
    with ExitStack() as made:
        try:
            for name in names:
                ip(f"netns add {name}")
                made.callback(ip, f"netns delete {name}")  # its end of the cable goes with it
            ip(f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"may not make network namespaces: {error.stderr.decode().strip()}")
        for number, name in enumerate(names, 1):
            ip(f"-n {name} address add 192.0.2.{number}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield names


@pytest.mark.slow
def test_a_study_completes_from_another_network(networks, few_people, tmp_path, monkeypatch):
    monkeypatch.delenv("PPRL_TEST_POSTGRES", raising=False)  # neither network reaches it
    unit = Unit(tmp_path / "unit")
    unit.address = f"{NAME}:7443"
    Project(unit, tmp_path)
    commands = [
        ["pprl-owner", verb, str(file), "--folder", str(tmp_path / owner)]
        for verb in ("submit", "release")
        for owner, file in zip("ab", few_people, strict=True)
    ]
    commands.append(["pprl-researcher", "fetch", "--wait", "--out", str(tmp_path / "study")])
    commands[-1] += ["--folder", str(tmp_path / "researcher")]

    # `ip netns exec` gives a command its own mounts, so only the parties see this list of names.
    (tmp_path / "hosts").write_text(f"192.0.2.1 {NAME}\n")
    with_names = ["sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', tmp_path / "hosts"]
    parties = ["ip", "netns", "exec", networks[1], *with_names, sys.executable, "-c", RUN_COMMANDS]
    serve = [sys.executable, "-m", "linkage_unit", "serve", "--folder", unit.folder, "--listen", "192.0.2.1:7443"]
    with subprocess.Popen(["ip", "netns", "exec", networks[0], *serve], stdout=subprocess.PIPE) as serving:
        try:
            assert serving.stdout.readline().startswith(b"Serving on")
            subprocess.run(parties, input=json.dumps(commands), text=True, check=True, cwd=Path(__file__).parents[2])
        finally:
            serving.terminate()
    assert 40 < read(tmp_path / "study" / "a.csv").height < 55
