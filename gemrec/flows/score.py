"""Recommend for a whole file of users."""

from typing import Literal

from prefect import flow

from gemrec.bundles.locations import CHAMPION_URI
from gemrec.flows.parameters import AbsolutePath
from gemrec.serving.batch import Scored
from gemrec.serving.file_settings import reading_config
from gemrec.tasks.score import recommend_for_all


@flow(flow_run_name="score {users.name}")
def score(
    users: AbsolutePath,
    out: AbsolutePath,
    model: str = CHAMPION_URI,
    bids: AbsolutePath | None = None,
    lam: float | None = None,
    pricing: Literal["first_price", "critical"] | None = None,
    reserve: float | None = None,
    k: int = 10,
    exclude_seen: bool = True,
    seed: int | None = None,
    overrides: list[str] | None = None,
) -> Scored:
    """Fill the next slot for every user in a file, and write the answers as Parquet.

    Args:
        users: A Parquet file with the columns user_id and history, or any file of events.
        out: The Parquet file to write. It replaces only an earlier file of scores.
        model: An MLflow URI, or the whole path of a model's folder.
        bids: A file with the columns item_id and bid. Without one, every slot is organic.
        lam: How hard bids steer. By default, the model's saved operating point.
        pricing: What a winner pays. By default, the model's saved rule.
        reserve: The lowest eligible bid. By default, the model's saved one.
        k: How many organic items to list for each user.
        exclude_seen: Leave out the items of a user's own history.
        seed: Fixes the draws that make a slot an ad.
        overrides: How to read the files, each written like data.encoding=cp1252.
    """
    config = reading_config(overrides or ())
    steering = {"lam": lam, "pricing": pricing, "reserve": reserve}
    return recommend_for_all(
        model, users, bids, out, config, k=k, exclude_seen=exclude_seen, seed=seed, **steering
    )
