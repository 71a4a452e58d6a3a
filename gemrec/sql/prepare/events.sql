-- One row per distinct event, with numbers in place of its ids.
select
    u.user_key,
    i.item_key,
    e.moment,
    e.position,
    e.is_ad,
    e.kind,
    e.is_target,
    e.basket_key,
    min(e.file_order) as file_order
from read_events as e
inner join user_keys as u on e.user_id = u.user_id
inner join item_keys as i on e.item_id = i.item_id
where e.is_kept
group by
    u.user_key,
    i.item_key,
    e.moment,
    e.position,
    e.is_ad,
    e.kind,
    e.is_target,
    e.basket_key,
    e.repeat_key
