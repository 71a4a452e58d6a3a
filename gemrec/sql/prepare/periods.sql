-- One row per step, with its period. A basket that a cut falls in belongs to the later one.
with starts as (
    select
        s.user_key,
        min(s.basket) filter (where s.moment > c.training_ends_at) as validation_from,
        min(s.basket) filter (where s.moment > c.validation_ends_at) as test_from
    from steps as s
    cross join cuts as c
    group by s.user_key
)

select
    s.*,
    case
        when s.basket >= t.test_from then 'test'
        when s.basket >= t.validation_from then 'validation'
        else 'train'
    end as held_for
from steps as s
inner join starts as t on s.user_key = t.user_key
