-- One row per item that was added while serving.
select
    item_id,
    coalesce(title, item_id) as title,
    coalesce(text, '') as text,
    from_json(embedding, '["float"]') as embedding
from stored_items
where embedding is not null
order by item_id
