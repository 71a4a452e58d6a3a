-- One row per request and position: what the simulated user did. Dwell grows with interest.
with drawn as (
    select
        *,
        draw($seed, 'click', request_id || position) < click_probability as is_clicked,
        draw($seed, 'purchase', request_id || position) < purchase_probability as would_buy,
        -ln(1 - draw($seed, 'dwell', request_id || position)) as patience
    from responses
)

select
    request_id,
    position,
    item_id,
    business,
    is_clicked,
    round(patience * (0.5 + 4 * click_probability), 2) as dwell_seconds,
    is_clicked and would_buy as is_purchased,
    price
from drawn
order by request_id, position
