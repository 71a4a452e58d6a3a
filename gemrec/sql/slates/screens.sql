-- One row per request and position: the blended screen. Organic items fill the free positions.
with placed as (
    select * from placed_ads
    union all by name
    select * from placed_cards
),

organic as (
    select
        line_order.request_id,
        line_order.item_id,
        line_order.business,
        row_number() over (
            partition by line_order.request_id order by line_order.place, line_order.item_id
        ) as turn
    from line_order
    anti join placed
        on line_order.request_id = placed.request_id and line_order.item_id = placed.item_id
    where line_order.business = 'organic'
),

free as (
    select
        requests.request_id,
        slots.position,
        row_number() over (partition by requests.request_id order by slots.position) as turn
    from requests
    cross join generate_series(1, $length) as slots (position)
    anti join placed on requests.request_id = placed.request_id and slots.position = placed.position
),

blended as (
    select * from placed
    union all by name
    select
        free.request_id,
        free.position,
        organic.item_id,
        organic.business,
        0.0::double as price
    from free
    inner join organic on free.request_id = organic.request_id and free.turn = organic.turn
)

-- A screen ends where the organic items run out.
select * from blended
qualify position = row_number() over (partition by request_id order by position)
