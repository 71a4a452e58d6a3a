-- One row per ad that the blender shows. Each request's best ads by eCPM apply for the earliest
-- legal positions, and one eCPM floor admits `ads` of them in all. An ad pays the GSP price.
with eligible as (
    select
        *,
        pctr * bid as ecpm,
        pctr * bid * pow(-ln(1 - draw($seed, 'ad', request_id || item_id)), -$noise) as merit
    from candidates
    where business = 'ad' and bid >= $reserve
),

ranked as (
    select
        *,
        row_number() over best_first as ad_number,
        lead(ecpm, 1, 0) over best_first as next_ecpm,
        $first_ad_position + (row_number() over best_first - 1) * ($min_gap + 1) as position
    from eligible
    window best_first as (partition by request_id order by merit desc, item_id asc)
),

admitted as (
    select *
    from ranked
    where ad_number <= $max_ads and position <= $length
    order by merit desc, request_id asc, position asc
    limit $ads
)

select
    request_id,
    position,
    item_id,
    business,
    least(bid, greatest($reserve, greatest(next_ecpm, min(ecpm) over ()) / pctr)) as price
from admitted
