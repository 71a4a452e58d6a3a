-- One row: how many of the log's steps are ads, and how large the inventory is.
select
    count(*) filter (where is_ad) as ads,
    count(*) filter (where is_ad) / count(*) as ad_density,
    avg(is_ad::integer) filter (where split = 'test') as test_ad_rate,
    (select count(*) from bids) as sponsored
from market_log
