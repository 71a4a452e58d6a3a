-- One row per step of a sample of users, on which a target ad density is solved.
-- A held-out item must not steer the training log, so a held-out step has candidates
-- by a draw, as often as training steps do.
with sampled as (
    select
        i.position,
        i.split,
        i.file_row_number - i.position as first_row,
        concat(i.position, ':', i.user_id) as step,
        r.item_id is not null as has_candidates
    from interactions as i
    left join relevant_auctions as r on i.item_id = r.item_id
    where i.position < $longest and draw($seed, 'trial', i.user_id) < $share
),

training as (
    select avg(has_candidates::integer) as coverage
    from sampled
    where split = 'train'
),

drawn as (
    select
        s.first_row,
        s.position,
        case
            when if(s.split = 'train', s.has_candidates, draw($seed, 'cover', s.step) < t.coverage)
                then draw($seed, 'show', s.step)
            else 1
        end as luck
    from sampled as s
    cross join training as t
)

select
    first_row,
    position,
    luck,
    row_number() over (partition by first_row order by position) as turn
from drawn
