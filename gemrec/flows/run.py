"""From a log and item text to a trained model, its frontier and, if it earns it, the champion."""

from dataclasses import dataclass
from pathlib import Path

from prefect import flow

from gemrec.datasets.source import Source
from gemrec.flows.promotion import challenge
from gemrec.runtime import store
from gemrec.settings import Settings
from gemrec.tasks import pipeline
from gemrec.tasks.checks import check, describe_data, describe_ids
from gemrec.tasks.results import Folders, log_results, log_sweep, publish
from gemrec.tasks.tracked import Run, tracked_run


@dataclass(frozen=True)
class Outcome:
    out: Path
    data_docs: Path
    comparison: str  # the link to MLflow's view of the λ runs
    flow_run: str  # the link to the run in Prefect


def build(source: Source, settings: Settings, run: Run, *, describe: bool = False) -> Folders:
    """Every step up to the audit, each table checked before the next step reads it."""
    seed, docs = settings.seed, run.data_docs

    prepared = pipeline.prepare(source, settings.data)
    if describe:
        describe_data(prepared)
    check("events", prepared, docs)
    check("items", prepared, docs)

    embedded = pipeline.embed(prepared, *pipeline.pin_embedder(prepared, settings.embedding))
    tokenized = pipeline.tokenize(prepared, embedded, settings.quantiser, seed)
    check("semantic_ids", tokenized, docs)
    if describe:
        describe_ids(tokenized)

    market = pipeline.market(prepared, tokenized, settings.market, seed)
    check("bids", market, docs)
    check("market_log", market, docs)

    trained = pipeline.train(prepared, embedded, tokenized, market, settings)
    evaluated = pipeline.evaluate(trained, market)
    swept = pipeline.sweep(trained, market, evaluated, settings)
    check("sweep", swept, docs)

    audited = pipeline.audit(trained, market, settings)
    return Folders(prepared, embedded, tokenized, market, trained, evaluated, swept, audited)


@flow(flow_run_name="{source.name}, seed {settings.seed}")
def run(
    source: Source,
    settings: Settings,
    out: Path | None = None,
    promote: bool = False,
    refit: bool = False,
    tags: dict[str, str] | None = None,
) -> Outcome:
    """Train and sweep one model, write its results, and perhaps challenge the champion."""
    data = {
        "data": source.name,
        "data.fingerprint": store.fingerprint(source.files),
        "synthetic": str(source.synthetic).lower(),
    }
    with tracked_run(settings, data | (tags or {})) as run:
        made = build(source, settings, run, describe=True)
        out = out or run.folder
        publish(made, settings, run, out)
        model_uri = log_results(run, out, made.trained)
        comparison = log_sweep(run, made.swept)
        if promote:
            challenge(made, model_uri, settings, run, refit=refit)
    return Outcome(out, run.data_docs, comparison, run.link)
