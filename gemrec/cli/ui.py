"""`gemrec ui`: Prefect's and MLflow's servers on the home's SQLite files, until Ctrl-C."""

import time
from argparse import Namespace
from contextlib import ExitStack, suppress
from typing import Any

from gemrec.runtime import home

_CHECK_SECONDS = 5


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("ui", help="serve the Prefect and MLflow UIs on this machine")
    for name, port in (("prefect", home.PREFECT_PORT), ("mlflow", home.MLFLOW_PORT)):
        parser.add_argument(
            f"--{name}-port", type=int, default=port, metavar="PORT", help="default: %(default)s"
        )
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from gemrec.flows import prefect_server
    from gemrec.flows.session import configured_api
    from gemrec.runtime import servers, tracking
    from gemrec.runtime.console import say

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        ours = []
        # Workers find this very server through the same setting, so it may well name it.
        prefect = configured_api() or ""
        if not prefect or servers.is_vacant(prefect, args.prefect_port):
            ours.append(stack.enter_context(prefect_server.started(args.prefect_port, ui=True)))
            prefect = ours[-1].url
        if not home.is_server(mlflow := home.tracking_uri()):
            ours.append(stack.enter_context(servers.mlflow(args.mlflow_port)))
            mlflow = ours[-1].url
        for server in ours:
            server.wait_until_ready()
        if not home.is_server(home.tracking_uri()):
            mlflow = tracking.runs_link(mlflow)
        say(f"Prefect  {home.without_password(prefect.removesuffix('/api'))}")
        say(f"MLflow   {home.without_password(mlflow)}")
        say("Ctrl-C stops them." if ours else "Both are your own servers: nothing to start.", "dim")
        while ours:
            time.sleep(_CHECK_SECONDS)
            for server in ours:
                server.expect_alive()
