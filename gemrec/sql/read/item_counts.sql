-- One row: what becomes of the rows of an items file, and an item that is past a limit.
select
    count(*) as read,
    count(*) filter (where r.item_id is null) as incomplete,
    count(r.item_id) filter (where c.item_id is null and not $keep_all) as without_events,
    min(r.item_id) filter (
        where length(r.item_id) > $longest_id
        or length(concat(r.title, array_to_string(r.cells, ''))) > $longest_text
    ) as too_long
from raw_items as r
left join catalogue as c on r.item_id = c.item_id
