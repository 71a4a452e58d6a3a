-- One row per sponsored item: a random share of the catalogue, with log-normal bids.
with shuffled as (
    select
        item_id,
        exp($spread * normal_draw($seed, 'bid', item_id)) as raw_bid,
        row_number() over (order by draw($seed, 'sponsored', item_id), item_id) as place,
        count(*) over () as catalogue_size
    from semantic_ids
),

sponsored as (
    select
        item_id,
        raw_bid
    from shuffled
    where place <= greatest(1, round($share * catalogue_size))
),

bounds as (
    select
        min(raw_bid) as lowest,
        quantile_cont(raw_bid, 0.999) as clip
    from sponsored
)

select
    s.item_id,
    case
        when s.raw_bid >= b.clip then 1.0
        else 0.1 + 0.9 * (s.raw_bid - b.lowest) / (b.clip - b.lowest)
    end as bid
from sponsored as s
cross join bounds as b
order by s.item_id
