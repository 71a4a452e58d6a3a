-- One row: how much of the champion's log tonight's still has.
-- Events before tonight's first have left a rolling window, and are not missed.
with shared_users as (
    select * from champion
    where user_id in (select tonight.user_id from tonight)
),

expected as (
    select
        exists(
            select 1 from tonight as t
            where
                t.user_id = s.user_id
                and t.item_id = s.item_id
                and coalesce(t.timestamp = s.timestamp, true)
        ) as is_kept
    from shared_users as s
    where coalesce(s.timestamp >= (select min(tonight.timestamp) from tonight), true)
),

known_items as (
    select distinct item_id from champion
)

select
    (
        select avg((item_id in (select tonight.item_id from tonight))::int) from known_items
    ) as items_kept,
    if(exists (select 1 from shared_users), coalesce(avg(is_kept::int), 0), null) as events_kept
from expected
