-- One row per request, business line and item. An ad's bid per click varies around its mean.
select
    retrieved.request_id,
    retrieved.item_id,
    retrieved.business,
    retrieved.score,
    retrieved.pctr,
    case
        when retrieved.business = 'ad'
            then mean_bids.bid * exp(
                $spread * normal_draw($seed, 'bid', retrieved.request_id || retrieved.item_id)
                - $spread * $spread / 2
            )
    end as bid
from retrieved
left join mean_bids on retrieved.item_id = mean_bids.item_id
order by retrieved.request_id, retrieved.business, retrieved.item_id
