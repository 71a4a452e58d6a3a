-- One row: what blending did to the organic ranker's lists. That ranker's list is taken to be the
-- screen's organic items in their order, so this counts insertions and no reordering.
with screens as (
    select
        request_id,
        business,
        lag(business, 1, 'organic') over (
            partition by request_id order by position
        ) != 'organic' as has_new_neighbour,
        row_number() over (partition by request_id order by position)
        - row_number() over (partition by request_id, business order by position) as shift
    from exposures
)

select
    count(distinct request_id) filter (business != 'organic')
    / count(distinct request_id) as screens_changed,
    avg((business != 'organic')::integer) as items_pushed_off,
    avg((shift > 0)::integer) filter (business = 'organic') as items_moved,
    avg(shift) filter (business = 'organic') as mean_shift,
    avg(has_new_neighbour::integer) filter (business = 'organic') as neighbours_changed
from screens
