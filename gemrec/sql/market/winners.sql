-- One row per ad step: the bidder in whose stretch of the auction the step's draw falls.
with tickets as (
    select
        i.file_row_number,
        r.code_1,
        r.code_2,
        draw($seed, 'winner', concat(i.position, ':', i.user_id)) as ticket
    from interactions as i
    inner join ad_steps as a on i.file_row_number = a.file_row_number
    inner join relevant_auctions as r on i.item_id = r.item_id
)

select
    t.file_row_number,
    l.item_id
from tickets as t
asof join lots as l on t.code_1 = l.code_1 and t.code_2 = l.code_2 and t.ticket >= l.starts_at
