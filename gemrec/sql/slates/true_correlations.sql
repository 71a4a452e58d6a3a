-- One row: how the hidden preference for an ad correlates with its bid and its eCPM.
select
    corr(tastes.fit, candidates.bid) as bid,
    corr(tastes.fit, candidates.pctr * candidates.bid) as ecpm
from candidates
inner join tastes
    on candidates.request_id = tastes.request_id and candidates.item_id = tastes.item_id
where candidates.business = 'ad'
