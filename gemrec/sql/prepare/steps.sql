-- One row per event of every n-th user (by first appearance), numbered from 0 within the user.
with sampled_users as (
    select
        user_key,
        count(*) as length
    from core
    group by user_key
    qualify (row_number() over (order by min(file_order)) - 1) % $stride = 0
)

select
    c.user_key,
    c.item_key,
    c.moment,
    c.is_ad,
    u.length,
    row_number() over (
        partition by c.user_key
        order by
            if($shuffle_ties, c.moment, null),
            if(
                $shuffle_ties and c.moment is not null,
                draw(0, 'tie', concat_ws(':', c.user_key, c.item_key, c.moment)),
                c.position
            ),
            c.moment,
            c.file_order
    ) - 1 as position
from core as c
inner join sampled_users as u on c.user_key = u.user_key
