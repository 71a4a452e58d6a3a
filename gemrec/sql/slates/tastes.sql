-- One row per request and offered item: how well it fits the simulated user. That is its text's
-- cosine with their real next item, or, where their likes are known, 1 for a like and otherwise 0.
with offered as (
    select distinct
        request_id,
        item_id
    from query_table($offered)
)

select
    offered.request_id,
    offered.item_id,
    coalesce(
        list_inner_product(own.direction, wanted.direction)::double,
        (likes.item_id is not null)::integer
    ) as fit
from offered
left join intents on offered.request_id = intents.request_id
left join directions as wanted on intents.next_item_id = wanted.item_id
left join directions as own on offered.item_id = own.item_id
left join likes on offered.request_id = likes.request_id and offered.item_id = likes.item_id
