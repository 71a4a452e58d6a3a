-- One row per system in `ranks`: its NDCG@10 over the users in `targets`, and the half-width of
-- the 95% interval of its difference from the candidate's.
with ideals as (
    select
        user_id,
        list_sum([1 / log2(1 + k) for k in generate_series(1, least(count(*), 10))]) as ideal
    from targets
    group by user_id
),

hits as (
    select
        r.system,
        r.user_id,
        sum(1 / log2(1 + r.rank)) as gain
    from ranks as r
    inner join targets as t on r.user_id = t.user_id and r.item_id = t.intent_id
    where r.rank <= 10
    group by r.system, r.user_id
),

systems as (select unnest($systems) as system),

gains as (
    select
        s.system,
        coalesce(own.gain, 0) / i.ideal as own,
        coalesce(candidate.gain, 0) / i.ideal as candidate
    from ideals as i
    cross join systems as s
    left join hits as own on s.system = own.system and i.user_id = own.user_id
    left join hits as candidate on candidate.system = 'gemrec' and i.user_id = candidate.user_id
)

select
    system,
    count(*) as users,
    avg(candidate) as candidate,
    avg(own) as rival,
    coalesce(1.96 * stddev_samp(candidate - own) / sqrt(count(*)), 0) as margin
from gains
group by system
