-- One row per item that the events describe, from its earliest row, so that no later one counts.
select
    r.item_id,
    arg_min(
        struct_pack(part := r.part, title := r.title, cells := r.cells),
        (r.title is null, e.moment, e.file_order)
    ) as earliest
from raw_events as r
inner join typed_events as e on r.rowid = e.file_order
where e.dropped_as is null and (r.title is not null or list_count(r.cells) > 0)
group by r.item_id
