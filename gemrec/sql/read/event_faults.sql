-- One row: for each way in which events can be unreadable, the first row that shows it.
select
    min(rowid) filter (
        where greatest(length(user_id), length(item_id)) > $longest_id
    ) as long_id,
    min(rowid) filter (
        where regexp_full_match(user_id, $rounded) or regexp_full_match(item_id, $rounded)
    ) as rounded_id,
    min(rowid) filter (
        where regexp_full_match(written_time, '\d[.,]\d{1,7}[eE]\+\d+')
    ) as rounded_time,
    min(rowid) filter (
        where position is not null and not coalesce(isfinite(try_cast(position as double)), false)
    ) as bad_position,
    min(rowid) filter (where not list_contains($flags, lower(is_ad))) as bad_flag
from raw_events
