-- One row: for each rule that spans rows or tables of a slate log, an example that breaks it.
with sizes as (
    select
        request_id,
        count(*) as offered
    from candidates
    group by request_id
),

offers as (
    select
        nullif(greatest(count(distinct business), $lines), $lines) as businesses,
        min(business) filter (business != 'ad' and bid > 0) as bidding_line,
        nullif(
            bool_and(abs(score - pctr * bid) <= 1e-3 * abs(score) and bid != 1)
            filter (business = 'ad'),
            false
        ) as ecpm_score
    from candidates
),

screens as (
    select
        request_id,
        max(position) as positions
    from exposures
    group by request_id
)

select
    offers.*,
    (select min(sizes.request_id) filter (sizes.offered > $most) from sizes) as crowded,
    (
        select min(screens.request_id) from screens
        anti join requests on screens.request_id = requests.request_id
    ) as unknown_request,
    (
        select min(exposures.request_id) from exposures
        anti join candidates
            on
                exposures.request_id = candidates.request_id
                and exposures.item_id = candidates.item_id
                and exposures.business = candidates.business
    ) as not_offered,
    (select max(screens.positions) filter (screens.positions > $length) from screens) as longest
from offers
