import sys

import pytest

from pprl.core.machine.memory import usable_bytes


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no control groups")
@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/pod/unit", {"pod/unit/memory.max": "max", "pod/memory.max": "1000"}),
        ("0::/", {"memory.max": "1000"}),
        ("5:cpu:/\n4:memory:/not/visible", {"memory/memory.limit_in_bytes": "1000"}),
    ],
)
def test_a_containers_limit_counts(tmp_path, membership, limits):
    assert usable_bytes(tmp_path) > 1000
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_bytes(tmp_path) == 1000
