-- One row per user, in order of first appearance, with their latest distinct events, oldest first.
-- Times are Unix seconds. Times, kinds and baskets are null where the log has none.
with events as (
    select
        user_id,
        item_id,
        moment,
        position,
        is_ad,
        kind,
        basket_key,
        min(file_order) as first_row
    from read_events
    where is_kept
    group by user_id, item_id, moment, position, is_ad, kind, basket_key, repeat_key
),

numbered as (
    select
        *,
        dense_rank() over (partition by user_id order by basket_key) - 1 as basket,
        row_number() over (
            partition by user_id
            order by basket_key desc, position desc, moment desc, first_row desc
        ) as age
    from events
)

select
    user_id,
    list(item_id order by age desc) as history,
    list(is_ad order by age desc) as is_ad,
    list(floor(moment)::bigint order by age desc) as times,
    list(kind::text order by age desc) as kinds,
    list(if(basket_key is null, null, basket) order by age desc) as baskets
from numbered
where age <= $longest
group by user_id
order by min(first_row)
