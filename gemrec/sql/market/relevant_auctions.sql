-- One row per item that has ad candidates: the auction for its first two codes, or else its first.
with auctions as (
    select distinct
        code_1,
        code_2
    from lots
)

select
    s.item_id,
    s.code_1,
    coalesce(narrow.code_2, -1) as code_2
from semantic_ids as s
inner join auctions as broad on s.code_1 = broad.code_1 and broad.code_2 = -1
left join auctions as narrow on s.code_1 = narrow.code_1 and s.code_2 = narrow.code_2
