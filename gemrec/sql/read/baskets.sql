-- One row per kept event, with its basket. Keys rise in the order in which a user's baskets start.
-- An order id that comes back after a gap starts a new basket. An event with neither an order nor
-- a fine time shares its basket only with its duplicates.
with labelled as (
    select
        file_order,
        position,
        moment,
        case
            when $by_order and order_id is not null then hash(user_id, 'order', order_id)
            when $by_time and moment is not null then hash(user_id, 'second', floor(moment))
            else hash(user_id, item_id, kind, is_ad, moment, position, repeat_key)
        end as label
    from typed_events
    where dropped_as is null
),

gaps as (
    select
        *,
        moment - lag(moment) over (partition by label order by moment) >= $gap as is_restart
    from labelled
),

runs as (
    select
        *,
        count(*) filter (where is_restart) over (partition by label order by moment) as run
    from gaps
),

numbered as (
    select
        label,
        run,
        row_number() over (
            order by
                if($shuffle_ties, min(moment), null),
                if($shuffle_ties and min(moment) is not null, draw(0, 'tie', min(file_order)), 0),
                min(position),
                min(moment),
                min(file_order)
        ) as basket_key
    from runs
    group by label, run
)

select
    r.file_order,
    n.basket_key
from runs as r
inner join numbered as n on r.label = n.label and r.run = n.run
