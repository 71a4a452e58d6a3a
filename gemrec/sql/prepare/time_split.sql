-- One row per step. Two moments cut every history into training, validation and test periods.
-- A user's last step in a held-out period is its target, if any step comes before it.
with cuts as (
    select
        quantile_disc(moment, 1 - 2 * $share) as training_ends_at,
        quantile_disc(moment, 1 - $share) as validation_ends_at
    from steps
),

periods as (
    select
        s.*,
        case
            when max(s.moment) over past > c.validation_ends_at then 'test'
            when max(s.moment) over past > c.training_ends_at then 'validation'
            else 'train'
        end as held_for
    from steps as s
    cross join cuts as c
    window past as (partition by s.user_key order by s.position)
)

select
    * exclude (held_for),
    case
        when held_for = 'train' then held_for
        when position > 0 and position = max(position) over (partition by user_key, held_for)
            then held_for
        else 'context'
    end as split
from periods
