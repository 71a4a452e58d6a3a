-- One row per position: what was predicted, and what happened.
select
    position,
    count(*) as shown,
    count(*) filter (business = 'ad') as ads,
    round(sum(click_probability), 3) as predicted_clicks,
    count(*) filter (is_clicked) as clicks
from exposures
group by position
order by position
