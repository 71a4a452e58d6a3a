-- One row per campaign and day, for the log's last two days, the largest budgets first.
with latest as (
    select * from delivery
    qualify day >= max(day) over () - 1
)

select
    campaign,
    advertiser,
    day::text as day,
    budget_millionths / 1e6 as budget,
    spend_millionths / 1e6 as spend,
    ads,
    predicted_clicks,
    clicks,
    capped_clicks
from latest
order by day desc, budget desc, campaign asc
