-- One row per target that the champion has not learnt from either, for the latest users only.
-- Positions shift between exports, so an event is known by its user, item and time.
-- Where a time is missing, any event of that user and item counts as the same one.
with learnt as (
    select
        user_id,
        timestamp,
        coalesce(intent_id, item_id) as item_id
    from champion_log
    where $is_refitted or split in ('train', 'validation')
),

fair as (
    select t.*
    from targets as t
    where not exists (
        select 1
        from learnt as l
        where
            l.user_id = t.user_id
            and l.item_id = t.intent_id
            and coalesce(l.timestamp = t.timestamp, true)
    )
),

latest_users as (
    select user_id
    from fair
    group by user_id
    qualify
        row_number() over (order by max(timestamp) desc nulls last, md5(user_id))
        <= least($most, greatest($fewest, count(*) over () // 2))
)

select * from fair
where user_id in (select latest_users.user_id from latest_users)
