-- One row per user and item of the candidate's test steps, which may be baskets.
-- Of a large log, only a sample of the users has been ranked for.
select
    user_id,
    intent_id,
    min(timestamp) as timestamp
from candidate_log
where
    split = 'test'
    and intent_id is not null
    and is_target
    and user_id in (select ranks.user_id from ranks)
group by user_id, intent_id
