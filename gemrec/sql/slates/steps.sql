-- One row per request: the latest steps that GEM-Rec was not trained on, with their histories.
with events as (
    select
        *,
        -- Without times, a user's last step is the latest.
        coalesce(timestamp, position - max(position) over (partition by user_id)) as requested_at
    from interactions
),

latest as (
    select *
    from events
    where split != 'train' and position > 0
    order by requested_at desc, position desc, user_id asc
    limit $requests
),

with_history as (
    select
        latest.user_id,
        latest.position,
        latest.requested_at,
        latest.item_id as next_item_id,
        list(past.item_id order by past.position) as history
    from latest
    inner join interactions as past
        on
            latest.user_id = past.user_id
            and past.position between latest.position - $history and latest.position - 1
    group by all
)

select
    user_id,
    requested_at::double as requested_at,
    history,
    next_item_id,
    printf('r%08d', row_number() over (order by requested_at, position, user_id)) as request_id
from with_history
order by request_id
