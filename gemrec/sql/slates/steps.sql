-- One row per request: the latest organic steps that GEM-Rec was not trained on, with their
-- histories. An ad is no sign of what the user came for.
with marked as (
    select * from interactions
    union all by name
    -- A log has these columns only where it needs them.
    select
        false as is_ad,
        true as is_target,
        0 as basket
    where false
),

events as (
    select
        *,
        -- Without times, a user's last step is the latest.
        coalesce(timestamp, position - max(position) over (partition by user_id)) as requested_at
    from marked
),

latest as (
    select *
    from events
    where split != 'train' and position > 0 and is_ad is not true and is_target is not false
    order by requested_at desc, position desc, user_id asc
    limit $requests
),

with_history as (
    select
        latest.user_id,
        latest.position,
        latest.requested_at,
        latest.item_id as next_item_id,
        list(past.item_id order by past.position) as history,
        list(past.is_ad is true order by past.position) as was_ad
    from latest
    inner join marked as past
        on
            latest.user_id = past.user_id
            and past.position between latest.position - $history and latest.position - 1
            and (latest.basket > past.basket) is not false
    group by all
)

select
    user_id,
    requested_at::double as requested_at,
    history,
    was_ad,
    next_item_id,
    printf('r%08d', row_number() over (order by requested_at, position, user_id)) as request_id
from with_history
order by request_id
