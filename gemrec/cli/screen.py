"""`gemrec screen`: from a history and live bids to a priced screen, through GEM-Rec's retrieval."""

import json
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from gemrec.cli.arguments import absolute
from gemrec.cli.items import add_history, history_from, item_line, printable
from gemrec.cli.requests import add_reading


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("screen", help="generate and price one user's whole screen")
    add = parser.add_argument
    add("--model", required=True, metavar="DIR_OR_URI", help="the --out of `gemrec slates`")
    add_history(parser)
    add("--bids", type=absolute, metavar="FILE", help="item_id, bid per click; without it, no ads")
    add("--alpha", type=float, metavar="X", help="the weight of eCPM; by default the saved one")
    add("--reserve", type=float, metavar="X", help="the lowest eligible bid, and the lowest price")
    add("--json", action="store_true", help="print the answer as the HTTP service gives it")
    add_reading(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from gemrec.datasets.bids import read_bids
    from gemrec.serving.file_settings import reading_config

    bids = read_bids(args.bids, reading_config(args.overrides)) if args.bids else {}

    from gemrec.runtime.console import say
    from gemrec.serving.ranker import load_ranker

    ranker = load_ranker(args.model)
    known = ranker.catalogue.row_of
    history = [getattr(step, "item_id", step) for step in history_from(args, known)]
    screen = ranker.screen(history, bids, alpha=args.alpha, reserve=args.reserve)
    if args.json:
        return print(json.dumps({"screen": [asdict(placed) for placed in screen]}, indent=2))
    if skipped := [str(item) for item in history if item not in known]:
        say(printable(f"Skipped, as unknown to the model: {', '.join(skipped)}"), "yellow")
    if ranker.description.simulated:
        say("This ranker was trained on a simulated log.", "dim")
    say(f"Position  {'Line':<9} {'Per click':>9}  Item", "bold")
    for placed in screen:
        price = f"{placed.price:,.4g}" if placed.business == "ad" else ""
        item = item_line(ranker.catalogue, placed.item_id)
        say(f"{placed.position:>8}  {placed.business:<9} {price:>9}  {item}")
