-- One row per user, numbered in the order of the ids. Numbers sort and join faster than text.
select
    user_id,
    (row_number() over (order by user_id))::integer as user_key
from read_events
where is_kept
group by user_id
