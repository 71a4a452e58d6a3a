-- One row: how the hidden preference for an ad correlates with its bid and its eCPM.
with ads as (
    select
        candidates.bid,
        candidates.pctr * candidates.bid as ecpm,
        list_inner_product(offered.direction, wanted.direction) as fit
    from candidates
    inner join intents on candidates.request_id = intents.request_id
    inner join directions as offered on candidates.item_id = offered.item_id
    inner join directions as wanted on intents.next_item_id = wanted.item_id
    where candidates.business = 'ad'
)

select
    corr(fit, bid) as bid,
    corr(fit, ecpm) as ecpm
from ads
