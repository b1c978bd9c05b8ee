"""`modelsel fit --scheduler` on real clusters, all on the loopback address."""

import json
import socket
import subprocess
import sys

import dask.dataframe as dd
import psutil
import pytest
from support.chunks import trips

import modelsel as ms
from modelsel._cli import cluster

COLUMNS = ["km", "stops", "zone", "fare"]


@pytest.mark.ci
def test_a_local_cluster_listens_on_the_loopback_address_and_is_stopped(modelsel, tmp_path):
    table = trips(3000)[COLUMNS]
    dd.from_pandas(table, 4).to_parquet(tmp_path / "parts")
    arguments = ["fit", "parts", "--target=fare", "--terms=auto", "--scheduler=local", "--jobs=2", "--json"]
    command = [sys.executable, "-c", "from modelsel._cli.app import main; main()", *arguments, "--out=a.json"]
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, **options) as run:
        next(line for line in run.stderr if line.startswith("Regression"))
        family = [run, *run.children(recursive=True)]
        hosts = {each.laddr.ip for member in family for each in member.net_connections()}
        out, err = run.communicate(timeout=120)
    assert (run.returncode, hosts) == (0, {"127.0.0.1"}), err
    assert len(family) >= 3
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(family, timeout=5)[1])
    assert json.loads(out)["rows"] == 3000
    assert "Traceback" not in err
    expected = ms.AdaptiveRegressor(terms="auto").fit(X := table.drop(columns="fare"), table["fare"])
    assert ms.load(tmp_path / "a.json").predict(X) == pytest.approx(expected.predict(X), abs=1e-8)


@pytest.mark.ci
def test_an_unreachable_scheduler_gives_one_message(modelsel, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.5)
    trips(50)[COLUMNS].to_csv(tmp_path / "part.csv", index=False)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unheard.getsockname()[1]}", "no://such"):
            ran = modelsel("fit", tmp_path, "--target=fare", "--model=linear", "--scheduler", address)
            assert ran.err.splitlines() == [ran.refusal]
            assert f"Cannot reach a Dask scheduler at {address}." in ran.refusal
