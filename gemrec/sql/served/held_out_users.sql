-- One row per sampled user who has a test event: what came before it, and when it was.
with sampled as (
    select
        user_id,
        min(position) as test_position,
        min(timestamp) as tested_at
    from interactions
    where split = 'test'
    group by user_id
    order by draw($seed, 'arrival', user_id)
    limit $most
)

select
    list(row(steps.item_id, steps.timestamp, steps.kind) order by steps.position) as history,
    sampled.tested_at
from sampled
inner join interactions as steps on sampled.user_id = steps.user_id
where steps.position between sampled.test_position - 500 and sampled.test_position - 1
group by sampled.user_id, sampled.tested_at
order by sampled.user_id
