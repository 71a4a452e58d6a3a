-- One row per row of an items file that describes an item of the catalogue, in file order.
-- A variant with no title takes what it lacks from the first row of its product that has one.
with products as (
    select
        family,
        title,
        cells,
        stock
    from raw_items
    where family is not null and title is not null
    qualify row_number() over (partition by family order by rowid) = 1
)

select
    r.item_id,
    coalesce(r.title, p.title) as title,
    filled_from(r.cells, p.cells) as cells,
    r.vector,
    filled_from(r.stock, p.stock) as stock,
    r.written_time
from raw_items as r
left join catalogue as c on r.item_id = c.item_id
left join products as p on if(r.title is null, r.family, null) = p.family
where r.item_id is not null and (c.item_id is not null or $keep_all)
order by r.rowid
