-- One row: whether every time is a date like 20240131, or a spreadsheet's day from 1982 to 2064.
select
    bool_and(compact_seconds(written_time) is not null) as is_compact_date,
    bool_and(regexp_full_match(written_time, '[345]\d{4}([.,]\d*)?')) as is_spreadsheet_day
from raw_events
where written_time is not null
