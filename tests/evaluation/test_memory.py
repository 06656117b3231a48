from dataclasses import replace

import pytest

from packager.engines.docker_engine import limits_not_enforced
from packager.engines.watch import CgroupMeter
from packager.play.ledger import Episode
from packager.proof.judges.memory import _leak_in
from packager.settings import Settings
from tests.support import ROOT
from tests.support.tiny import PLAY, RESTORE

MB = 10**6


def in_child(megabytes):
    return f"subprocess.run([sys.executable, '-S', '-c', 'b = b\"x\" * {megabytes * MB}'])\n"


def test_a_short_spike_in_a_child_is_measured(smoke, engine_name):
    idle = smoke().json["smoke"]["peak_memory_bytes"]
    peak = smoke(RESTORE + in_child(400) + PLAY).json["smoke"]["peak_memory_bytes"]
    assert peak - idle == pytest.approx(400 * MB, rel=0.1)


@pytest.mark.container
def test_page_cache_is_not_counted(smoke):
    script = "with open('/tmp/large', 'wb') as file:\n    for _ in range(400):\n        file.write(bytes(10**6))\n"
    result = smoke(RESTORE + script + PLAY, "--memory", "200MB")
    assert not result.rules and result.json["smoke"]["peak_memory_bytes"] < 60 * MB


def test_a_childs_kill_fails_though_the_entry_point_exits_0(smoke, engine_name):
    assert smoke(RESTORE + in_child(900) + PLAY, "--memory", "200MB").errors == {"out-of-memory"}


def test_little_headroom_is_a_warning_and_a_reservation_is_free(smoke, engine_name):
    result = smoke(
        RESTORE + "reserved = np.empty(10**9, 'u1')\nheld = b'x' * 440_000_000\ntime.sleep(0.2)\n" + PLAY,
        "--memory",
        "500MB",
    )
    assert result.code == 0 and result.rules == {"low-memory-headroom"}


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_recorded_readings(version):
    """Recorded in a cgroup at rest, then holding 200 MB and a file of 100 MB, then after an OOM kill."""
    readings = ROOT / "tests" / "samples" / f"cgroup-{version}"
    meter = CgroupMeter(str(readings / "idle"))
    assert meter() == 0 and meter.version2 == (version == "v2")
    meter.folder = str(readings / "holding")
    meter()  # Readings seconds apart cannot tell what became of the cache between them.
    assert meter() == pytest.approx(200 * MB, rel=0.05) and meter.kills() == 0
    # The process is gone by this reading, and only the kernel's high-water mark shows how far it came.
    meter.folder = str(readings / "killed")
    assert meter() > 280 * MB and meter.kills() == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, ""),
        ({"MemoryLimit": False}, "cannot limit memory"),
        ({"SwapLimit": False}, "exceed"),
        ({"MemTotal": 2 * 10**9}, "only 2 GB"),
    ],
)
def test_an_engine_that_cannot_hold_the_cap(changes, words):
    gaps = limits_not_enforced({"MemoryLimit": True, "SwapLimit": True, "MemTotal": 10**11} | changes, Settings())
    assert [words in gap.why for gap in gaps] == [True] * bool(words)


def test_a_leak_is_seen_though_its_episodes_were_heard_of_all_at_once():
    """A busy machine holds up the supervisor, whose reading is then the same for each."""
    episodes = [Episode(0, 1, 0, 0, memory=200 * MB, own_memory=(50 + 40 * n) * MB) for n in range(3)]
    assert _leak_in(episodes, 1000 * MB) == (40 * MB, 23)
    assert _leak_in([replace(one, own_memory=50 * MB) for one in episodes], 1000 * MB) is None
