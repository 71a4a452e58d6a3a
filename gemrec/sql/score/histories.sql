-- One row per user, in order of first appearance, with their latest distinct events, oldest first.
with events as (
    select
        user_id,
        item_id,
        moment,
        position,
        is_ad,
        min(file_order) as first_row
    from read_events
    where is_complete
    group by
        user_id,
        item_id,
        moment,
        position,
        is_ad,
        if(moment is null and position is null, file_order, null)
),

numbered as (
    select
        user_id,
        item_id,
        is_ad,
        first_row,
        row_number() over (
            partition by user_id order by position desc, moment desc, first_row desc
        ) as age
    from events
)

select
    user_id,
    list(item_id order by age desc) as history,
    list(is_ad order by age desc) as is_ad
from numbered
where age <= $longest
group by user_id
order by min(first_row)
