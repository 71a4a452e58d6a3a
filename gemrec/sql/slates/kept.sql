-- One row per request: the latest of a team's own that showed a screen, oldest first.
with latest as (
    select
        requests.*,
        moments.moment
    from requests
    inner join moments on requests.request_id = moments.request_id
    semi join exposures on requests.request_id = exposures.request_id
    order by moments.moment desc, requests.request_id desc
    limit $requests
)

select
    * exclude (part, requested_at, history, moment),
    moment as requested_at,
    list_slice(history, -$history, -1) as history
from latest
order by moment, request_id
