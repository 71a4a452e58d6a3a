-- One row per item, numbered in the order of the ids.
select
    item_id,
    (row_number() over (order by item_id))::integer as item_key
from read_events
where is_kept
group by item_id
