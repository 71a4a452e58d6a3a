-- One row per request: the latest of a team's own that showed a screen, oldest first.
with latest as (
    select
        requests.*,
        moments.moment as _moment
    from requests
    inner join moments on requests.request_id = moments.request_id
    semi join exposures on requests.request_id = exposures.request_id
    order by moments.moment desc, requests.request_id desc
    limit $requests
)

select
    * exclude (_part, requested_at, history, _moment),
    _moment as requested_at,
    list_slice(history, -$history, -1) as history
from latest
order by _moment, request_id
