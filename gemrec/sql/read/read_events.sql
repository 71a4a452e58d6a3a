-- One row per row read. Those that count have is_kept; a row that is not complete never does.
select
    e.* exclude (order_id, repeat_key),
    b.basket_key,
    if(b.basket_key is null or e.moment is not null, e.repeat_key, null) as repeat_key,
    coalesce(e.dropped_as != 'incomplete', true) as is_complete,
    e.dropped_as is null as is_kept
from typed_events as e
left join baskets as b on e.file_order = b.file_order
