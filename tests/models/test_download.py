import asyncio
import os
import shutil
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest

from engine.core.errors import Busy, DamagedModel, DiskFull, Forbidden, NoNetwork, UnknownModel, Unsupported
from engine.models.library import Library
from tests.models.ggufs import write_gguf, write_projector
from tests.scripted import until

REPO = "acme/Small-GGUF"
SIZE = 20_000_000


@pytest.fixture
def published(hub):
    return write_gguf(hub.root / REPO / "Small-Q4_K_M.gguf", SIZE)


@pytest.fixture
def hasty(home):
    return Library(home / "models", patience=1)


def stored(library):
    return sum(paused.done for paused in library.usage().paused)


async def held_at(share, hub, library):
    """A download that is stuck part of the way, with what has arrived safely on disk."""
    hub.hold_after(share * SIZE)
    task = asyncio.create_task(library.pull(REPO))
    await until(lambda: hub.holding.is_set() and stored(library) > share * SIZE / 2)
    return task


async def pause(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_download_reports_its_bytes_and_then_needs_no_network(hub, published, library):
    reports = []
    model = await library.pull(REPO, reports.append)
    done = [report.done for report in reports if report.stage == "downloading"]
    assert model.path.read_bytes() == published.read_bytes()
    assert done == sorted(done) and (done[0], done[-1]) == (0, model.size)
    assert any(report.bytes_per_second for report in reports)
    hub.requests.clear()
    assert await library.pull(REPO) == model and not hub.requests


@pytest.mark.parametrize("ranges", [True, False])
async def test_killed_at_40_percent_it_resumes_where_it_can(ranges, hub, published, library):
    program = "import asyncio, pathlib, sys; from engine.models.library import Library; "
    program += "asyncio.run(Library(pathlib.Path(sys.argv[1])).pull(sys.argv[2]))"
    hub.hold_after(0.4 * SIZE)
    with subprocess.Popen([sys.executable, "-c", program, library.folder, REPO]) as process:
        await asyncio.to_thread(hub.holding.wait, 120)
        await until(lambda: stored(library) > 0.2 * SIZE)
        process.kill()
    kept, hub.ranges, reports = stored(library), ranges, []
    hub.release()
    hub.offered = 0
    model = await library.pull(REPO, reports.append)
    assert model.path.read_bytes() == published.read_bytes()
    assert reports[0].done == kept
    assert not ranges or hub.offered == model.size - kept


async def test_a_paused_download_is_listed_and_can_be_thrown_away(hub, published, library):
    await pause(await held_at(0.5, hub, library))
    (paused,) = library.usage().paused
    assert (paused.ref, paused.total) == (f"{REPO}:Q4_K_M", published.stat().st_size)
    assert library.list() == [] and library.find(REPO) is None
    library.remove(REPO)
    assert not library.usage().paused and not list(library.folder.rglob("*.part"))


async def test_a_part_of_a_file_that_has_since_changed_is_not_reused(hub, published, library):
    await pause(await held_at(0.5, hub, library))
    hub.release()
    write_gguf(published, SIZE, seed=5)
    assert (await library.pull(REPO)).path.read_bytes() == published.read_bytes()
    assert not library.usage().paused


async def test_one_model_is_not_downloaded_twice_at_once_or_removed_meanwhile(hub, published, library):
    task = await held_at(0.5, hub, library)
    with pytest.raises(Busy):
        await Library(library.folder).pull(REPO)
    with pytest.raises(Busy):
        library.remove(REPO)
    hub.release()
    assert (await task).path.read_bytes() == published.read_bytes()


@pytest.mark.parametrize("ranges", [True, False])
async def test_stalls_drops_and_busy_servers_are_ridden_out(ranges, hub, published, hasty):
    hub.ranges, hub.faults = ranges, ["stall", "drop", 503, "portal", 429, "drop"]
    assert (await hasty.pull(REPO)).path.read_bytes() == published.read_bytes()


async def test_a_server_that_stays_down_is_given_up_on_and_the_part_is_kept(hub, published, home):
    library = Library(home / "models", patience=0.5)
    hub.faults = ["drop"] * 4 + [503] * 500
    with pytest.raises(NoNetwork, match="try again"):
        await library.pull(REPO)
    assert stored(library) > 0


async def test_a_wrong_hash_is_never_used(hub, published, library):
    hub.faults = ["corrupt"]
    with pytest.raises(DamagedModel, match="arrived damaged"):
        await library.pull(REPO)
    assert library.list() == [] and stored(library) == 0
    assert (await library.pull(REPO)).path.read_bytes() == published.read_bytes()


async def test_a_file_that_is_damaged_on_the_hub_is_not_kept(hub, published, library):
    os.truncate(published, 5000)
    with pytest.raises(DamagedModel, match="at its source"):
        await library.pull(REPO)
    assert library.list() == [] and not library.usage().paused


async def test_a_model_cut_short_on_disk_is_fetched_again(hub, published, library):
    os.truncate((await library.pull(REPO)).path, 5000)
    assert library.find(REPO) is None
    assert (await library.pull(REPO)).path.read_bytes() == published.read_bytes()


async def test_parts_and_the_projector_are_one_job(hub, library):
    write_gguf(hub.root / REPO / "Q4_K_M/Big-Q4_K_M.gguf", 8192, parts=3)
    write_projector(hub.root / REPO / "mmproj-F16.gguf")
    total = sum(path.stat().st_size for path in hub.root.rglob("*.gguf"))
    write_projector(hub.root / REPO / "mmproj-F32.gguf")
    reports = []
    model = await library.pull(REPO, reports.append)
    assert library.list() == [model]
    assert (model.name, model.size, model.projector.name) == ("Big-Q4_K_M", total, "mmproj-F16.gguf")
    assert {report.total for report in reports if report.stage == "downloading"} == {total}


async def test_a_part_that_the_repo_lacks_is_named(hub, library):
    write_gguf(hub.root / REPO / "Big.gguf", parts=3).with_name("Big-00002-of-00003.gguf").unlink()
    with pytest.raises(DamagedModel, match=r"Big-00002-of-00003.gguf"):
        await library.pull(REPO)


@pytest.mark.parametrize("name", ["../../x.gguf", "a/../../x.gguf", "..\\..\\x.gguf", "C:x.gguf", "NUL.gguf"])
async def test_a_repos_file_names_never_escape_the_folder(name, hub, library):
    hub.renamed[write_gguf(hub.root / REPO / "m.gguf").name] = name
    with pytest.raises((Unsupported, UnknownModel)):
        await library.pull(REPO)
    assert not library.folder.exists()


async def test_a_gated_repo_says_what_to_do_and_the_token_stays_with_the_hub(hub, published, library):
    hub.gated[REPO] = "hf_right"
    with pytest.raises(Forbidden, match=f"accept its terms at {hub.url}/{REPO}"):
        await library.pull(REPO)
    assert await Library(library.folder, token="hf_right\n").pull(REPO)
    assert not hub.storage_tokens


async def test_the_speed_limit_holds(hub, home):
    write_gguf(hub.root / REPO / "m.gguf", 3_000_000)
    began = []
    await Library(home, bytes_per_second=5e6).pull(REPO, lambda _: began.append(time.monotonic()))
    assert time.monotonic() - began[0] > 0.5


async def test_memory_does_not_follow_the_files_size(hub, library):
    write_gguf(hub.root / REPO / "m.gguf", 120_000_000)
    await library.pull(REPO, lambda _: tracemalloc.is_tracing() or tracemalloc.start())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


async def test_no_network_is_one_sentence(hub, library):
    hub.__exit__()
    with pytest.raises(NoNetwork, match="check the internet connection"):
        await library.pull("qwen3-4b")


@pytest.fixture
def small_disk(tmp_path):
    """A real 30 MB file system, in a mount namespace that lasts as long as one waiting process."""
    (disk := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=30000000 none "$0" && echo ready && read line'
    if not shutil.which("unshare"):
        pytest.skip("A small disk needs Linux's namespaces.")
    command = ["unshare", "-m" if os.geteuid() == 0 else "-rm", "sh", "-c", script, disk]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("This user may not make a mount namespace.")
        yield Path(f"/proc/{holder.pid}/root{disk}")


async def test_the_disk_is_checked_before_any_byte_is_fetched(hub, published, small_disk):
    (small_disk / "films").write_bytes(bytes(18_000_000))
    with pytest.raises(DiskFull, match="needs another 20 MB and the disk has 12 MB free, so free 8 MB"):
        await Library(small_disk / "models").pull(REPO)
    assert hub.sent == 0


async def test_a_disk_that_fills_at_67_percent_keeps_the_part_and_resumes(hub, published, small_disk):
    library = Library(small_disk / "models")
    task = await held_at(0.2, hub, library)
    (small_disk / "films").write_bytes(bytes(30_000_000 - round(0.67 * SIZE)))
    hub.release()
    with pytest.raises(DiskFull, match=r"needs another [78] MB and the disk has [01] MB free"):
        await task
    assert stored(library) > 0.55 * SIZE
    (small_disk / "films").unlink()
    assert (await library.pull(REPO)).path.read_bytes() == published.read_bytes()
