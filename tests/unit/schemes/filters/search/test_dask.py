"""A search on a Dask cluster, which runs on loopback."""

import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec

from linkage_unit.storage.authority import Authority
from pprl.agreement.identity import private_pem
from pprl.core.errors import PprlError
from pprl.linkage.resources import Resources
from pprl.schemes.filters.unit.search.dask import cluster_engine
from pprl.schemes.filters.unit.search.engine import SearchTask, search_here
from pprl.schemes.filters.unit.search.lsh_tables import LshTables
from tests.support.parties import SCHEMA, Project, QuickUnit, free_port, read, run

MANUAL = Path(__file__).parents[5] / "docs" / "operating.md"


@contextmanager
def dask_cluster(folder, *tls_options, workers):
    """Yields the scheduler's address and the processes: the workers', and last the scheduler's."""
    address = f"{'tls' if tls_options else 'tcp'}://127.0.0.1:{free_port()}"
    with ExitStack() as stack:

        def start(*arguments):
            documented = re.search(rf"dask {arguments[0]} .*\n *(--no-dashboard.*)", MANUAL.read_text())[1]
            options = [*documented.split(), *tls_options]
            command = [sys.executable, "-m", "dask", *arguments, *options]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--host", address)
        worker = ["worker", address, "--host", "127.0.0.1", "--no-nanny", "--nthreads", "1"]
        yield address, [*(start(*worker) for _ in range(workers)), scheduler]


@pytest.mark.slow
def test_dask_gives_the_local_result_while_it_has_a_worker_and_then_says_so(tmp_path, people, monkeypatch):
    rng = np.random.default_rng(1)
    left, right = rng.integers(2**64, size=(2, 3000, 16), dtype=np.uint64)
    plan = LshTables(rng.integers(1024, size=(20, 6), dtype=np.int32), 0)
    with dask_cluster(tmp_path, workers=2) as (address, (*workers, _)):
        with cluster_engine(address, None) as engine:
            for task in (
                SearchTask(left, right, (4, 4)),
                SearchTask(left, None, (5, 5)),
                SearchTask(left, right, (3, 3), 0.5, plan),
            ):
                spread = engine(task, lambda done: done > 0.3 and workers[0].kill())
                local = search_here(task)
                assert np.array_equal(spread.left, local.left)
                assert np.array_equal(spread.right, local.right)
                assert spread.compared == local.compared
        assert workers[0].wait(5) == -9
        for profile in ("standard", "blind"):
            link = ["link", *people, "--profile", profile, "--seed", 1, "--scores"]
            run("pprl", *link, "--out", tmp_path / "here.csv")
            run("pprl", *link, "--out", tmp_path / "there.csv", "--scheduler", address)
            assert read(tmp_path / "here.csv").equals(read(tmp_path / "there.csv"))
        with cluster_engine(address, None) as engine:
            monkeypatch.setattr("pprl.core.machine.dask_cluster._PATIENCE_SECONDS", 1)
            with pytest.raises(PprlError, match="has no workers"):
                engine(SearchTask(left, right, (4, 4)), lambda _: workers[1].kill())


@pytest.mark.slow
def test_a_unit_uses_a_cluster_over_tls_until_the_scheduler_is_lost(tmp_path, people):
    authority, key = Authority.generate(), ec.generate_private_key(ec.SECP256R1())
    any_use = x509.ExtendedKeyUsageOID.SERVER_AUTH, x509.ExtendedKeyUsageOID.CLIENT_AUTH
    (tmp_path / "ca.pem").write_text(authority.certificate)
    (tmp_path / "cert.pem").write_text(authority.issue("dask", key.public_key(), x509.DNSName("dask"), any_use))
    (tmp_path / "key.pem").write_bytes(private_pem(key))
    tls = ["--tls-ca-file", "ca.pem", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]
    with (
        dask_cluster(tmp_path, *tls, workers=1) as (address, processes),
        QuickUnit(tmp_path / "unit", resources=Resources(address, tmp_path)) as unit,
    ):
        project = Project(unit, tmp_path, schema=SCHEMA)
        project.submit(people)
        assert 880 < project.links()["link_id"].n_unique() < 920
        sockets = [socket for process in processes for socket in psutil.Process(process.pid).net_connections()]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        task = SearchTask(np.ones((30, 16), np.uint64), None, (4, 4))
        with cluster_engine(address, tmp_path) as engine, pytest.raises(PprlError, match="scheduler was lost"):
            engine(task, lambda _: processes[-1].kill())
