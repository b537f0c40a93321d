"""Several processes, and Ray, give what one process gives."""

import ipaddress
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest
import spacy
from spacy.training import Example

from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.io.texts import Texts
from spacy_nested_ner.jobs import runners
from spacy_nested_ner.jobs.apply import ApplyJob
from spacy_nested_ner.lexicon import counting
from spacy_nested_ner.training.lexicon_step import run_lexicon_job

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(counting.join_chunks, "__defaults__", (100,))


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_two_processes_find_the_same_mentions(apply, news, monkeypatch, method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system has no {method}")
    pool = partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context(method))
    monkeypatch.setattr(runners, "ProcessPoolExecutor", pool)
    rows, _ = apply(news, "--n-process", 2)
    assert len(rows) == 36
    assert rows == apply(news)[0]


@pytest.mark.filterwarnings("ignore::spacy_nested_ner.errors.NestedNERWarning")
def test_the_component_gives_the_same_rows_in_two_processes(apply, news, tmp_path):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe("nested_ner", config={"spans_key": "found"})
    gold = {"spans": {"found": [(4, 19, "ORG"), (12, 19, "LOC")]}}
    examples = [Example.from_dict(nlp.make_doc("the Bank of England cut rates."), gold)]
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(40):
        nlp.update(examples, sgd=optimizer)
    nlp.to_disk(tmp_path / "trained")
    rows, _ = apply(news, "--n-process", 2, model=tmp_path / "trained")
    assert [(row["text"], row["parent"]) for row in rows if row["doc_id"] == "0"] == [
        ("Bank of England", None),
        ("England", 0),
    ]
    alone, _ = apply(news, model=tmp_path / "trained")
    assert rows == [{**row, "score": pytest.approx(row["score"], abs=2e-4)} for row in alone]


def test_two_processes_build_the_same_lexicon(cli, news, tagger, small_chunks, tmp_path):
    for n_process in "12":
        cli("lexicon", news, tmp_path / n_process, "--tagger", tagger, "--n-process", n_process)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_processes_do_not_read_far_ahead():
    items = iter(range(1000))
    with runners.open_runner(2) as run:
        results = run(abs, items)
        assert next(results) == 0
        results.close()
    assert next(items) < 10


@pytest.fixture(scope="class")
def ends_before_ray():
    """An earlier test that downloads a model leaves its connection open."""
    psutil = pytest.importorskip("psutil")
    return {(each.laddr, each.raddr) for each in psutil.Process().net_connections()}


@pytest.fixture(scope="class")
def run(ends_before_ray):
    pytest.importorskip("ray.data")
    with runners.open_runner(2, ray=True) as run:
        yield run


@pytest.mark.slow
class TestOnRay:
    def test_it_stays_on_loopback_with_no_dashboard(self, run, ends_before_ray):
        import psutil

        assert list(run(abs, [-1, -2])) == [1, 2]
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        pids = {process.pid for process in family}
        sockets = {(s.laddr, s.raddr) for s in psutil.net_connections() if s.pid in pids}
        ends = {end for socket in sockets - ends_before_ray for end in socket if end}
        hosts = {ipaddress.ip_address(end.ip.removeprefix("::ffff:")) for end in ends}
        assert hosts
        assert not {host for host in hosts if not host.is_loopback}
        commands = [
            each.info["cmdline"] for each in psutil.process_iter(["cmdline"]) if each.pid in pids
        ]
        assert not any("dashboard.py" in word for command in commands for word in command or ())

    def test_a_killed_worker_changes_no_mention(self, run, model, news, tmp_path, monkeypatch):
        monkeypatch.setattr(runners, "WAVE_BATCHES_PER_CPU", 2)
        log, killed = tmp_path / "log", tmp_path / "killed"

        class Watched:
            """Logs each load of the model, and dies once, in the third batch."""

            def __init__(self, work):
                self.work = work

            def __setstate__(self, state):
                self.work = state["work"]
                with log.open("a") as file:
                    print(os.getpid(), file=file)

            def __call__(self, batch):
                if batch[0].id == "4" and not killed.exists():
                    killed.touch()
                    os.kill(os.getpid(), signal.SIGKILL)
                return self.work(batch)

        runs = {"one": map, "ray": lambda work, items: run(Watched(work), items)}
        for name, runner in runs.items():
            job = ApplyJob(spacy.load(model), Texts(news), tmp_path / name, "csv", print)
            assert job.run(runner).mentions == 36
        assert killed.exists()
        assert (tmp_path / "ray").read_bytes() == (tmp_path / "one").read_bytes()
        loads = log.read_text().split()
        assert len(loads) == len(set(loads))

    @pytest.mark.parametrize("kind", ["tag-pmi", "word-frequency"])
    def test_the_lexicon_is_the_same(self, run, news, tagger, small_chunks, kind):
        build = partial(run_lexicon_job, news, [], lang="en", kind=kind, tagger=str(tagger))
        lexicon = build(run=run).lexicon
        assert len(lexicon.ngrams)
        assert lexicon.to_bytes() == build().lexicon.to_bytes()

    def test_a_failing_batch_is_reported(self, run):
        with pytest.raises(NestedNERError, match=r"(?s)A batch failed on Ray.*invalid literal"):
            list(run(int, ["one"]))

    def test_another_process_joins_by_address(self, run, apply, model, news, tmp_path):
        import ray

        address, output = ray.get_runtime_context().gcs_address, tmp_path / "joined.jsonl"
        command = ["-m", "spacy_nested_ner", "apply", model, news, output, "--ray-address", address]
        subprocess.run([sys.executable, *command], check=True, timeout=300)
        apply(news)
        assert output.read_bytes() == (tmp_path / "out.jsonl").read_bytes()
        assert list(run(abs, [-1])) == [1], "the cluster outlives a job that joined it"
