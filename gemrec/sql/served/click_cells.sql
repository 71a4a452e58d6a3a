-- One row per position, line, kind of screen and narrow band of the model's probability.
select
    exposures.position,
    exposures.business = 'ad' as is_ad,
    requests.is_randomised,
    round(ln(exposures.model_probability) * 20) / 20 as log_p,
    count(*) as shown,
    count(*) filter (exposures.is_clicked) as clicks
from exposures
inner join requests on exposures.request_id = requests.request_id
where exposures.business in ('organic', 'ad') and exposures.model_probability > 0
group by all
order by all
