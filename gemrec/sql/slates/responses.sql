-- One row per request and position: how likely the simulated user is to click, and then to buy.
-- Nothing here reads a bid or a business line.
with listed as (
    select
        screens.*,
        tastes.fit,
        list_inner_product(shown.direction, above.direction)::double as similarity_above
    from screens
    inner join tastes on screens.request_id = tastes.request_id and screens.item_id = tastes.item_id
    left join directions as shown on screens.item_id = shown.item_id
    left join screens as previous
        on screens.request_id = previous.request_id and screens.position = previous.position + 1
    left join directions as above on previous.item_id = above.item_id
),

paired as (
    select
        *,
        case
            when similarity_above >= $duplicate_similarity then -$competition
            when similarity_above >= $complement_similarity then $complement
            else 0
        end as pair_effect
    from listed
),

logits as (
    select
        *,
        ln($click_rate / (1 - $click_rate)) + $preference * fit + pair_effect
        + lead(pair_effect, 1, 0) over (partition by request_id order by position) as click_logit,
        ln($purchase_rate / (1 - $purchase_rate)) + $intent * fit as purchase_logit
    from paired
)

select
    request_id,
    position,
    item_id,
    business,
    price,
    pow(position, -$position_bias) / (1 + exp(-click_logit)) as click_probability,
    1 / (1 + exp(-purchase_logit)) as purchase_probability
from logits
