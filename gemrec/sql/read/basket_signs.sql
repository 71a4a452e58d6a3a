-- One row: whether the log has several order ids, and whether its times tell the time of day.
-- Dates all fall at one zone's midnight, which moves by an hour in summer. Numbers that would be
-- seconds before 1973 count days or steps.
with spread as (
    select
        min(order_id) < max(order_id) or min(user_id) = max(user_id) as has_orders,
        max(moment) >= 1e8 as has_seconds,
        bool_and(moment % 900 = 0) as is_round,
        max(moment % $day) - min(moment % $day) as clock_range,
        bool_and(moment % $day in (0, $day - 3600)) as is_midnight_in_britain
    from typed_events
    where dropped_as is null
)

select
    coalesce(has_orders, false) as has_orders,
    coalesce(
        has_seconds and not (is_round and clock_range in (0, 3600) or is_midnight_in_britain), false
    ) as has_fine_times
from spread
