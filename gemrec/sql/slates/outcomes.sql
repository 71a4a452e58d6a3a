-- One row per user: what their screens are expected to bring. Shop prices are log-normal around 20.
with valued as (
    select
        responses.*,
        candidates.bid,
        responses.click_probability * responses.purchase_probability as purchases,
        20 * exp(0.5 * normal_draw($seed, 'shop-price', responses.item_id)) as shop_price
    from responses
    left join candidates
        on
            responses.request_id = candidates.request_id
            and responses.item_id = candidates.item_id
            and responses.business = candidates.business
)

select
    requests.user_id,
    count(distinct requests.request_id) as screens,
    count(valued.position) as positions,
    count(*) filter (valued.business = 'ad') as ads,
    count(*) filter (valued.business = 'trending') as cards,
    coalesce(sum(valued.click_probability), 0) as clicks,
    coalesce(sum(valued.purchases), 0) as purchases,
    coalesce(sum(valued.purchases * valued.shop_price), 0) as gmv,
    coalesce(sum(valued.click_probability * valued.price), 0) as ad_spend,
    coalesce(sum(valued.click_probability * valued.bid), 0) as ad_value
from requests
left join valued on requests.request_id = valued.request_id
group by requests.user_id
order by requests.user_id
