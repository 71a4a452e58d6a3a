-- One row per item of the k-core that a sampled user has.
select distinct c.item_key
from core as c
inner join core_users as u on c.user_key = u.user_key
