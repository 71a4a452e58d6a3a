"""What a gpu worker is sent, when it shares the home and no other folder."""

import shutil

from gemrec.runtime import store
from gemrec.tasks import gpu_pool, pools


def test_an_input_outside_the_home_reaches_the_worker(tmp_path, monkeypatch):
    private, result = tmp_path / "champion", store.entry("step", 1)
    private.mkdir()
    (private / "ids").write_text("7")

    def worker(_deployment, children, **_):
        (sent,) = children.values()
        shutil.rmtree(private)
        given = gpu_pool.arrived(sent["arguments"], sent.get("inputs", {}))["previous"]
        store.fill(result, lambda job: shutil.copytree(given, job.out, dirs_exist_ok=True))

    monkeypatch.setattr(pools, "deployment", str)
    monkeypatch.setattr(pools, "run_children", worker)
    gpu_pool.build(result, "step", {"previous": private})
    assert (result / "ids").read_text() == "7"
