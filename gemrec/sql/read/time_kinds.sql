-- One row: what the column of times looks like as a whole.
select
    bool_and(try_cast(written_time as double) is not null) as is_numeric,
    bool_and(
        regexp_full_match(written_time, '(19|20)\d\d[01]\d[0-3]\d(\d{6})?')
    ) as is_compact_date,
    bool_and(try_cast(replace(written_time, ',', '.') as double) between 29221 and 54789)
        as is_spreadsheet_day
from raw_events
where written_time is not null
