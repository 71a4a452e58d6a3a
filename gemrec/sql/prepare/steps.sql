-- One row per event of the core, or with $everyone of the whole log, numbered from 0 within the
-- user. In a log without baskets each event is its own.
with numbered as (
    select
        e.user_key,
        e.item_key,
        e.moment,
        e.is_ad,
        e.kind,
        e.is_target,
        e.basket_key,
        u.user_key is not null as in_core,
        u.user_key is not null and i.item_key is not null as is_core_event,
        dense_rank() over (partition by e.user_key order by e.basket_key) - 1 as basket,
        row_number() over (
            partition by e.user_key
            order by
                e.basket_key,
                if($shuffle_ties, e.moment, null),
                if(
                    $shuffle_ties and e.moment is not null,
                    draw(0, 'tie', concat_ws(':', e.user_key, e.item_key, e.moment)),
                    e.position
                ),
                e.moment,
                e.file_order
        ) - 1 as position
    from events as e
    left join core_users as u on e.user_key = u.user_key
    left join core_items as i on e.item_key = i.item_key
    where $everyone or (u.user_key is not null and i.item_key is not null)
)

select
    * exclude (basket_key, basket),
    if(basket_key is null, position, basket) as basket
from numbered
