-- One row per screen. A deleted user's screens have no user and no history.
select
    request_id,
    to_timestamp(requested_at)::timestamp as requested_at,
    coalesce(from_json(history, '["text"]'), []) as history,
    user_id,
    model_version,
    is_randomised,
    ad_load
from screens
order by request_id
