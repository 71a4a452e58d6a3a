-- One row per step. With baskets, each one of the validation period is held out, and a user's
-- first of the test period: their next order. Without, a user's last target in each period is.
-- It needs an earlier step, except for test among $everyone.
with candidates as (
    select distinct
        user_key,
        held_for,
        basket
    from periods
    where is_target and held_for != 'train'
),

held_out as (
    select
        user_key,
        basket
    from candidates
    window period as (partition by user_key, held_for)
    qualify
        (basket > 0 or ($everyone and held_for = 'test'))
        and case
            when not $has_baskets then basket = max(basket) over period
            else held_for = 'validation' or basket = min(basket) over period
        end
)

select
    p.* exclude (held_for),
    if(p.held_for = 'train' or h.basket is not null, p.held_for, 'context') as split
from periods as p
left join held_out as h on p.user_key = h.user_key and p.basket = h.basket
