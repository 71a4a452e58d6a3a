-- One row per user and item of the candidate's test steps, which may be baskets.
select
    user_id,
    intent_id,
    min(timestamp) as timestamp
from candidate_log
where split = 'test' and intent_id is not null and is_target
group by user_id, intent_id
