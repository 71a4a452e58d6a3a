-- One row per test step of the candidate's log that the champion has not learnt from either.
-- Positions shift between exports, so an event is known by its user, item and time.
-- Where a time is missing, any event of that user and item counts as the same one.
with learnt as (
    select
        user_id,
        timestamp,
        coalesce(intent_id, item_id) as item_id
    from champion_log
    where $is_refitted or split in ('train', 'validation')
)

select
    c.user_id,
    c.intent_id
from candidate_log as c
where
    c.split = 'test'
    and c.intent_id is not null
    and not exists (
        select 1
        from learnt as l
        where
            l.user_id = c.user_id
            and l.item_id = c.intent_id
            and coalesce(l.timestamp = c.timestamp, true)
    )
