-- One row per distinct event. With neither a time nor a position to tell a repeat from a
-- duplicate, every row counts.
select
    user_key,
    item_key,
    moment,
    position,
    is_ad,
    min(file_order) as file_order
from keyed_events
group by
    user_key,
    item_key,
    moment,
    position,
    is_ad,
    if(moment is null and position is null, file_order, null)
