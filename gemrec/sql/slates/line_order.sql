-- One row per non-ad candidate: its place in its own line, by upstream rank with Gumbel noise.
with ranked as (
    select
        request_id,
        item_id,
        business,
        row_number() over (
            partition by request_id, business order by score desc, item_id asc
        ) as upstream_rank
    from candidates
    where business != 'ad'
)

select
    request_id,
    item_id,
    business,
    upstream_rank
    * pow(-ln(1 - draw($seed, business, request_id || item_id)), $noise) as place
from ranked
