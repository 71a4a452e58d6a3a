-- One row per abbreviation of a zone that ends a time. The pattern is slow, so it is tried only on
-- each distinct ending, with its digits made alike.
with endings as (
    select distinct translate(right(written_time, 20), '123456789', '000000000') as ending
    from raw_events
    where ascii(right(written_time, 1)) between ascii('A') and ascii('Y')
)

select distinct regexp_extract(ending, $zoned, 2) as zone
from endings
where regexp_matches(ending, $zoned)
order by zone
