-- One row: how far tonight's log is from the champion's, as the training of each saw it.
-- An event is known by its user, item and time, as it was before any ads were simulated.
with both_logs as (
    select
        user_id,
        timestamp,
        split,
        true as is_tonight,
        coalesce(intent_id, item_id) as item_id
    from tonight
    union all
    select
        user_id,
        timestamp,
        split,
        false as is_tonight,
        coalesce(intent_id, item_id) as item_id
    from champion
),

copies as (
    select
        count_if(is_tonight and split = 'train') as trains,
        count_if(is_tonight and split in ('validation', 'test')) as held_out,
        count_if(not is_tonight and split = 'train') as trained
    from both_logs
    group by user_id, item_id, timestamp
)

select
    (sum(abs(trains - trained)) / greatest(sum(trained), 1))::double as changed,
    -- Of an event's copies, those that tonight still trains on are taken to be the ones learnt.
    (sum(least(held_out, greatest(trained - trains, 0))) / greatest(sum(held_out), 1))::double
        as leaked
from copies
