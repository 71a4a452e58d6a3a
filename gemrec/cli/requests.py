"""The options that `gemrec recommend` and `gemrec score` share."""

from argparse import ArgumentParser, Namespace
from typing import Any

from gemrec.cli.arguments import absolute

_OPTIONS = ("lam", "pricing", "reserve", "k", "exclude_seen", "seed")


def add_request(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--model",
        required=True,
        metavar="DIR_OR_URI",
        help="a model's folder, a run's --out, or a URI such as models:/gemrec@champion",
    )
    add("--bids", type=absolute, metavar="FILE", help="item_id, bid; without it there are no ads")
    add(
        "--lambda", dest="lam", type=float, metavar="X", help="by default the saved operating point"
    )
    add("--pricing", choices=("first_price", "critical"), help="by default the saved rule")
    add("--reserve", type=float, metavar="X", help="the lowest eligible bid, and the lowest price")
    add("-k", "--k", type=int, default=10, metavar="N", help="organic items to list (10)")
    add("--keep-seen", dest="exclude_seen", action="store_false", help="allow the history's items")
    add("--seed", type=int, metavar="N", help="fixes the draws that make a slot an ad")
    add_reading(parser)


def add_reading(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="overrides",
        metavar="data.KEY=VALUE",
        help="how to read the files, as in data.encoding=cp1252; may be repeated",
    )


def options_from(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _OPTIONS}
