-- One row per day in UTC and model version: what was predicted, and what happened.
select
    requests.requested_at::date::text as day,
    requests.model_version,
    count(*) filter (exposures.position = 1) as screens,
    count(*) filter (exposures.position = 1 and requests.is_randomised) as randomised_screens,
    count(*) as positions,
    count(*) filter (exposures.business = 'ad') as ads,
    round(sum(exposures.click_probability), 3) as predicted_clicks,
    count(*) filter (exposures.is_clicked) as clicks,
    round(sum(if(exposures.business = 'ad', exposures.click_probability, 0)), 3)
        as predicted_ad_clicks,
    count(*) filter (exposures.is_clicked and exposures.business = 'ad') as ad_clicks
from exposures
inner join requests on exposures.request_id = requests.request_id
group by all
order by min(requests.requested_at)
