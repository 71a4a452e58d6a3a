-- One row per kept request, business line and item. Of several advertisers' bids on one item, the
-- highest stands for them all.
select * exclude (_part)
from candidates
semi join kept on candidates.request_id = kept.request_id
qualify
    advertiser is null
    or row_number() over (
        partition by request_id, item_id, business order by bid desc, advertiser asc
    ) = 1
order by all
