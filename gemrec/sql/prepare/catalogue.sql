-- One row per item that still has an event.
select k.item_id
from item_keys as k
inner join core_items as c on k.item_key = c.item_key
