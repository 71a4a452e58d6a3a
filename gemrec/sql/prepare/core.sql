-- One row per event that survives one more round of the k-core.
with active_users as (
    select user_key
    from core
    group by user_key
    having count(*) >= $k
),

active_items as (
    select item_key
    from core
    group by item_key
    having count(*) >= $k
)

select c.*
from core as c
inner join active_users as u on c.user_key = u.user_key
inner join active_items as i on c.item_key = i.item_key
