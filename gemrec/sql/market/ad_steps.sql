-- One row per step that shows an ad. The frequency cap scales the chance of an ad by
-- min(1, steps since the last ad * recovery), so each user's chances are walked in turn.
with recursive walk as (
    select
        first_row,
        turn - 1 as turn,
        0::bigint as last_ad,
        false as is_ad
    from chances
    where turn = 1

    union all

    select
        c.first_row,
        c.turn,
        if(
            c.luck < $show_probability * least(1, (c.position - w.last_ad) * $recovery),
            c.position,
            w.last_ad
        ) as latest_ad,
        latest_ad > w.last_ad as is_ad
    from walk as w
    inner join chances as c on w.first_row = c.first_row and w.turn + 1 = c.turn
)

select first_row + last_ad as file_row_number
from walk
where is_ad
