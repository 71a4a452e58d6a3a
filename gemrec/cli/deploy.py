"""`gemrec deploy`: register the nightly retrain and the other deployments with Prefect."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from gemrec.cli.arguments import (
    SOURCE_OPTIONS,
    add_results,
    add_settings,
    add_source,
    settings_from,
)

_PARAMETERS = (*SOURCE_OPTIONS, "preset", "config", "overrides", "refit", "out", "served")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("deploy", help="schedule retraining on Prefect's work pools")
    add_source(parser)
    add_settings(parser)
    add_results(parser)
    group = parser.add_argument_group("schedule")
    group.add_argument("--cron", default="0 3 * * *", help="when to retrain (%(default)s)")
    group.add_argument("--timezone", default="UTC", help="such as Europe/Paris (%(default)s)")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from gemrec.flows.session import session
    from gemrec.runtime.console import say

    settings_from(args)  # a bad setting should fail now, and not in the night
    given = {name: getattr(args, name) for name in _PARAMETERS}
    with session("gemrec.flows.deployments") as server:
        from gemrec.flows import deployments
        from gemrec.tasks.pools import no_worker

        when = deployments.schedule(args.cron, args.timezone)
        for name in deployments.deploy(when, {key: v for key, v in given.items() if v}):
            say(f"✓ {name}")
        say(f"Retraining is scheduled for {args.cron} ({args.timezone}), using {server}.")
        for pool in deployments.pools_without_worker():
            say(no_worker(pool), "yellow")
    for path in (given[name] for name in SOURCE_OPTIONS):
        if isinstance(path, Path) and not path.exists():
            say(f"{path} is not there now. The workers will need it.", "yellow")
