-- One row per step that shows an ad unless the frequency cap stops it, counted by turn per user.
-- Interactions are sorted, so the row number of a user's first step stands for the user.
with drawn as (
    select
        i.position,
        i.file_row_number - i.position as first_row,
        draw($seed, 'show', concat(i.position, ':', i.user_id)) as luck
    from interactions as i
    inner join relevant_auctions as r on i.item_id = r.item_id
)

select
    first_row,
    position,
    luck,
    row_number() over (partition by first_row order by position) as turn
from drawn
where luck < $show_probability
