"""Whole runs on a real Ray instance of this machine. The tests share it, in order."""

import ipaddress
import os
import shutil
import sys
import time
from itertools import islice
from pathlib import Path

import psutil
import pytest
import torch
from support.toy import PLAIN_PET, contents, edit, toy_rows, write_rows

from pet import PetError
from pet.runtime.cluster import executor_for

RAY = {"ray.enabled": True, "ray.threads": 1}
# Every process that Ray starts imports this.
WATCHDOG = """\
import os, sys
from pathlib import Path

here = Path(__file__).parent

def watch(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in (None, "127.0.0.1", "localhost"):
        (here / "outside").write_text(str(arguments))
        raise PermissionError(arguments)
    if event == "open" and str(arguments[0]).startswith({private!r}):
        raise PermissionError(f"a worker shares no disk with the project: {{arguments[0]}}")

def die_if_named(record):
    for path in here.glob("kill-*"):
        if path.read_text() == record.name:
            if path.name == "kill-once":
                path.unlink()
            os.kill(os.getpid(), 9)

sys.addaudithook(watch)
if any(Path(each).name == "default_worker.py" for each in sys.orig_argv[:2]):
    from pet.runtime.observer import Observer
    training = Observer.training
    Observer.training = lambda self, record: die_if_named(record) or training(self, record)
"""


@pytest.fixture(scope="module")
def watchdog(tmp_path_factory, tiny_model, generators):
    folder, threads = tmp_path_factory.mktemp("watchdog"), torch.get_num_threads()
    private = (tiny_model, generators["t5"], str(tmp_path_factory.getbasetemp() / "test_"))
    (folder / "sitecustomize.py").write_text(WATCHDOG.format(private=private))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder))
        torch.set_num_threads(1)
        executor_for(True, "local", 1)
        yield folder
    sys.modules["ray"].shutdown()
    executor_for.cache_clear()
    torch.set_num_threads(threads)


def test_ray_gives_the_bytes_of_one_process(watchdog, fit, generators):
    """With a local model, its continued pretraining, and a pool of more than one block."""
    write_rows(Path("data/toy/pool.jsonl"), [{"text": x["text"]} for x in toy_rows(800)[240:]])
    edit(
        "tasks/toy.yaml",
        '"topic {mask} {sep} {text}"',
        '{template: "{text}{sep}{mask}", decoding: joint}',
    )
    changes = {"pretrain.enabled": True, "pretrain.steps": 2, "instruction.model": generators["t5"]}
    changes |= {"repetitions": 2, "zero_shot.enabled": True, "train.dropout": True}
    here = fit(changes, out="here")
    shutil.rmtree(".pet-cache")
    there = fit(changes | RAY, out="there")
    assert contents("here") == contents("there")
    assert sorted(here.trained) == sorted(there.trained)
    assert sum("on Ray." in note for note in there.notes) == 2 * 3 * 2
    assert here.result.params == there.result.params
    assert fit(changes, out="again").said("Reused generation 1, last-1 from the cache")


def test_a_killed_worker_loses_only_its_member(watchdog, fit):
    fit(PLAIN_PET, out="whole")
    shutil.rmtree(".pet-cache")
    (watchdog / "kill-always").write_text("generation 0, first-0")
    with pytest.raises(PetError, match="A Ray task was lost"):
        fit(PLAIN_PET | RAY)
    (watchdog / "kill-always").rename(watchdog / "kill-once")
    assert fit(PLAIN_PET | RAY).trained == ["generation 0, first-0", "student"]
    assert not (watchdog / "kill-once").exists()
    assert contents("out") == contents("whole")


def test_a_mistake_on_a_worker_is_one_message(watchdog, fit):
    with pytest.raises(PetError, match=r"^The loss of generation 0, \w+-0 stopped being a number"):
        fit(PLAIN_PET | RAY | {"train.learning_rate": 1e30})


def test_predictions_come_back_in_order_as_from_one_process(watchdog, pet, finished, monkeypatch):
    monkeypatch.setattr("pet.stages.commands.predict._ROWS_AT_ONCE", 7)
    texts = [row["text"] for row in toy_rows(60)]
    write_rows(Path("a.jsonl"), [{"text": text} for text in [*texts, "", "asdf qwer", *texts]])
    command = ("predict", finished / "out/classifier", "a.jsonl")
    there = pet(*command, "--ray=local")
    assert there.out == pet(*command).out
    assert "1 text(s) are unlike" in there.err


def test_a_stream_takes_few_items_ahead_and_keeps_their_order(watchdog):
    items = iter(range(100))
    results = executor_for(True, "local", 1).stream(lambda x: time.sleep(x == 0) or -x, items)
    assert list(islice(results, 3)) == [0, -1, -2]
    assert next(items) <= 2 + 2 * os.cpu_count()


def test_the_instance_listens_on_loopback_and_asks_no_other_host(watchdog):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    alive = [each for each in processes if each.status() != psutil.STATUS_ZOMBIE]
    sockets = [x for each in alive for x in each.net_connections() if x.status == "LISTEN"]
    addresses = {ipaddress.ip_address(x.laddr.ip.removeprefix("::ffff:")) for x in sockets}
    assert addresses == {ipaddress.ip_address("127.0.0.1")}
    assert not any("dashboard.py" in " ".join(each.cmdline()) for each in alive)
    assert not (watchdog / "outside").exists()
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"


def test_without_the_extra_the_message_says_how_to_get_it(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(PetError, match=r"pip install '\.\[ray\]'"):
        fit({"ray.enabled": True, "ray.threads": 3})
