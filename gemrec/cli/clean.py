"""`gemrec clean`: free the space that old results take in the home and the bucket."""

from argparse import Namespace
from typing import Any

from gemrec.errors import GemrecError


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "clean",
        help="remove cached steps that have not been used for a while",
        description="Remove cached steps and run folders from GEMREC_HOME and GEMREC_STORE. "
        "Registered models, the history of runs, downloads and --out folders elsewhere "
        "are never touched.",
    )
    parser.add_argument(
        "--days", type=float, default=30, help="keep what was used this recently (%(default)s)"
    )
    parser.add_argument("--dry-run", action="store_true", help="only list what would go")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from rich.filesize import decimal

    from gemrec.runtime import store
    from gemrec.runtime.console import say

    if not args.days >= 0:
        raise GemrecError(f"--days must be 0 or more, not {args.days:g}.")
    sizes = store.clean(args.days, dry_run=args.dry_run)
    for path, size in sizes.items():
        say(f"{decimal(size):>10}  {path}")
    say(f"{'Would free' if args.dry_run else 'Freed'} {decimal(sum(sizes.values()))}.")
