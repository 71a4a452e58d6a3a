-- One row per step: a shown ad takes the place of the real item, which stays as the intent.
select
    i.user_id,
    i.position,
    i.timestamp,
    coalesce(w.item_id, i.item_id) as item_id,
    w.item_id is not null as is_ad,
    i.item_id as intent_id,
    columns(lambda name: name in ('split', 'basket', 'kind', 'is_target'))
from interactions as i
left join winners as w on i.file_row_number = w.file_row_number
order by i.file_row_number
