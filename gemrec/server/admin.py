"""The routes that need the admin key: campaigns, their spend, items and users."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Query

from gemrec.server import messages
from gemrec.server.campaigns import Campaign, Name
from gemrec.server.money import units
from gemrec.server.problems import JsonRoute
from gemrec.server.service import Service
from gemrec.server.state import campaigns, users


def admin_routes(service: Service) -> APIRouter:
    routes, state = APIRouter(prefix="/v1", tags=["admin"], route_class=JsonRoute), service.state

    def with_today(found: dict[str, Campaign]) -> list[messages.CampaignNow]:
        service.catch_up()
        with state.reading() as db:
            days = {name: one.schedule.day(service.clock()) for name, one in found.items()}
            rows = {name: campaigns.day_of(db, name, day) for name, day in days.items()}
        answers = []
        for name, campaign in found.items():
            today, known = _spend([row] if (row := rows[name]) else []), service.model.catalogue
            now = {
                "id": name,
                "day": days[name],
                **{f"{key}_today": today[key] for key in ("spend", "clicks", "mean_price")},
                "multiplier": service.multiplier(name),
                "unknown_items": [item for item in campaign.bids if item not in known.row_of],
            }
            answers.append(messages.CampaignNow(**campaign.model_dump(), **now))
        return answers

    @routes.put("/campaigns/{id}")
    def put_campaign(id: Name, campaign: Campaign) -> messages.CampaignNow:
        """Create or replace a campaign. What it has spent today still counts."""
        campaigns.put(state, {id: campaign}, service.clock())
        return with_today({id: campaign})[0]

    @routes.get("/campaigns/{id}")
    def get_campaign(id: Name) -> messages.CampaignNow:
        with state.reading() as db:
            campaign = campaigns.get(db, id)
        if campaign is None:
            raise HTTPException(404, "There is no such campaign.")
        return with_today({id: campaign})[0]

    @routes.get("/campaigns")
    def list_campaigns(
        after: Name | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100
    ) -> messages.Campaigns:
        """In the order of their ids. For the next page, give the last id as `after`."""
        with state.reading() as db:
            found = campaigns.page(db, after or "", limit)
        return messages.Campaigns(campaigns=with_today(found))

    @routes.get("/advertisers/{id:path}")
    def get_advertiser(
        id: Name, since: date = date.min, until: date = date.max
    ) -> messages.Advertiser:
        """Spend, clicks and mean price: in all, and for each campaign and day."""
        with state.reading() as db:
            rows = campaigns.days_of(db, id, since, until)
        days = [
            messages.CampaignDay(
                campaign_id=row.campaign_id, day=row.day, budget=units(row.budget), **_spend([row])
            )
            for row in rows
        ]
        return messages.Advertiser(advertiser=id, days=days, **_spend(rows))

    @routes.put("/items/{id:path}")
    def put_item(id: Name, change: messages.ItemChange) -> messages.ItemNow:
        """Add an item, or say whether one is in stock. Both outlast restarts and new models."""
        added = service.put_item(id, change)
        known = service.model.catalogue.row_of
        return messages.ItemNow(item_id=id, added=added, in_catalogue=id in known)

    @routes.get("/users/{id:path}")
    def get_user(id: Name) -> messages.User:
        with state.reading() as db:
            history = users.histories(db, [id]).get(id)
        if history is None:
            raise HTTPException(404, "There is no such user.")
        return messages.User(user_id=id, history=[messages.Past(**s._asdict()) for s in history])

    @routes.delete("/users/{id:path}", status_code=204)
    def delete_user(id: Name) -> None:
        """Delete the history, and take the user out of the log. Charges stay."""
        users.forget(state, id)

    return routes


def _spend(rows: Sequence[sa.Row]) -> dict[str, Any]:
    names = "spent", "impressions", "clicks", "capped_clicks", "unbilled"
    totals = {name: sum(getattr(row, name) for row in rows) for name in names}
    spend, clicks = units(totals.pop("spent")), totals["clicks"]
    money = {"spend": spend, "unbilled": units(totals["unbilled"])}
    return totals | money | {"mean_price": spend / clicks if clicks else None}
