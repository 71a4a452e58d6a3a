"""`gemrec settings`: every setting, with its value and meaning."""

import json
from argparse import Namespace
from typing import Any

from gemrec.cli.arguments import add_settings, settings_from


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("settings", help="list the settings, as a TOML file")
    add_settings(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from gemrec.settings import describe

    for key, value, description in describe(settings_from(args)):
        line = f"# {key} =" if value is None else f"{key} = {json.dumps(value, ensure_ascii=False)}"
        print(f"{line:<44} # {description}")
