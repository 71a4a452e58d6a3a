-- One row per trending card that the blender shows: at its fixed position, unless an ad has it.
select
    cards.request_id,
    $position::integer as position,
    cards.item_id,
    cards.business,
    0.0::double as price
from line_order as cards
where
    cards.business = 'trending'
    and $position <= $length
    and draw($seed, 'card', cards.request_id) < $share
    and not exists (
        select 1
        from placed_ads
        where
            placed_ads.request_id = cards.request_id
            and (placed_ads.item_id = cards.item_id or placed_ads.position = $position)
    )
qualify row_number() over (partition by cards.request_id order by cards.place, cards.item_id) = 1
