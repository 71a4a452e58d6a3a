-- One row per item that still has an event.
select k.item_id
from item_keys as k
where k.item_key in (select s.item_key from steps as s)
