-- One row per distinct complete event. With neither a time nor a position to tell a repeat
-- from a duplicate, every row counts.
select
    u.user_key,
    i.item_key,
    e.moment,
    e.position,
    e.is_ad,
    min(e.file_order) as file_order
from read_events as e
inner join user_keys as u on e.user_id = u.user_id
inner join item_keys as i on e.item_id = i.item_id
where e.is_complete
group by
    u.user_key,
    i.item_key,
    e.moment,
    e.position,
    e.is_ad,
    if(e.moment is null and e.position is null, e.file_order, null)
