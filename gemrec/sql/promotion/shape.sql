-- One row: the size and the times of the table `events`.
with users as (
    select max(timestamp) as latest_at
    from events
    group by user_id
)

select
    count(*) as events,
    count(distinct row(user_id, item_id)) as pairs,
    count(distinct user_id) as users,
    count(distinct item_id) as items,
    count(timestamp) / count(*) as timed_share,
    avg(is_ad::int) as ad_share,
    max(timestamp) as latest_at,
    -- A few users may be erased, or have a wrong clock, and the next export is not stale for that.
    (select list_last(max(latest_at, 5)) from users) as surely_reached_at
from events
