-- One row: each model's organic NDCG@10 over the fair steps, and how sure the difference is.
with gains as (
    select
        coalesce(1 / log2(1 + a.rank), 0) as candidate,
        coalesce(1 / log2(1 + b.rank), 0) as champion
    from fair_steps as s
    left join candidate_ranks as a
        on s.user_id = a.user_id and s.intent_id = a.item_id and a.rank <= 10
    left join champion_ranks as b
        on s.user_id = b.user_id and s.intent_id = b.item_id and b.rank <= 10
)

select
    count(*) as events,
    coalesce(avg(candidate), 0) as candidate,
    coalesce(avg(champion), 0) as champion,
    coalesce(1.96 * stddev_samp(candidate - champion) / sqrt(count(*)), 0) as margin,
    exists(
        select 1 from candidate_log
        where candidate_log.item_id in (select champion_log.item_id from champion_log)
    ) as shares_items
from gains
