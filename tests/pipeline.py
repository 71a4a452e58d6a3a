"""The pipeline's stages one after another, with no Prefect and no cache."""

from types import SimpleNamespace

from gemrec.datasets.prepare import prepare
from gemrec.datasets.source import locate
from gemrec.market_sim.simulate import build_market
from gemrec.stages.audit import audit
from gemrec.stages.embed import embed
from gemrec.stages.evaluate import evaluate
from gemrec.stages.sweep import sweep
from gemrec.stages.tokenize import tokenize
from gemrec.stages.train import train

FOLDERS = (
    "prepared",
    "embedded",
    "tokenized",
    "market",
    "trained",
    "evaluated",
    "swept",
    "audited",
)


def run_stages(root, dataset, settings, **files):
    """`dataset` may be None where `files` name the data, as `locate` takes them."""
    run = SimpleNamespace(settings=settings, **{name: root / name for name in FOLDERS})
    for name in FOLDERS:
        (root / name).mkdir(parents=True)
    items, run.log, run.model = (
        run.prepared / "items.parquet",
        run.market / "log.parquet",
        run.trained / "model",
    )
    source = locate(dataset=dataset, **files, downloads=root / "downloads")
    prepare(source, settings.data, run.prepared)
    embed(items, settings.embedding, run.embedded)
    tokenize(items, run.embedded, settings.quantiser, settings.seed, run.tokenized)
    build_market(run.prepared, run.tokenized, settings.market, settings.seed, run.market)
    train(run.prepared, run.embedded, run.tokenized, run.market, settings, run.trained)
    evaluate(run.model, run.log, run.evaluated)
    sweep(run.model, run.log, run.evaluated, settings, run.swept)
    audit(run.model, run.log, settings, run.audited)
    return run
