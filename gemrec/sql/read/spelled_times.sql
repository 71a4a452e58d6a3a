-- One row per time that is neither a number nor ISO, read with the day first and the month first.
-- A format that the user chose is tried on every time, and comes before the plain reading.
with spelled as (
    select distinct written_time
    from raw_events
    where written_time is not null and ($is_chosen or plain_seconds(written_time) is null)
),

spaced as (
    select
        written_time,
        plain_seconds(written_time) as plain,
        if(
            $is_chosen, written_time, regexp_replace(written_time, '[\pZ,]+', ' ', 'g')
        ) as spelling
    from spelled
)

select
    written_time,
    coalesce(epoch(try_strptime(spelling, $day_first)), plain) as day_first,
    coalesce(epoch(try_strptime(spelling, $month_first)), plain) as month_first
from spaced
