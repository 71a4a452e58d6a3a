-- One row, or none: a position that a user has at two different times.
select position
from events
group by user_key, position
having min(moment) < max(moment)
order by position
limit 1
