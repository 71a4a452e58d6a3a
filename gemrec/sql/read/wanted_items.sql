-- One row per row of an items file that describes an item of the catalogue, in file order.
select
    r.item_id,
    r.title,
    r.cells,
    r.vector,
    r.stock
from raw_items as r
left join catalogue as c on r.item_id = c.item_id
where r.item_id is not null and (c.item_id is not null or $keep_all)
order by r.rowid
