-- One row per row read, with its kind, and why it is dropped if it is.
-- A blank among ticks in the column of clicks is an unclicked impression.
-- repeat_key is set where a row counts even if another equals it.
with meant as (
    select
        e.*,
        case
            when k.meaning = 'ignore' then k.meaning
            when e.is_negative then 'return'
            when k.meaning in ('cart', 'purchase', 'return') then k.meaning
            when not e.is_clicked then 'impression'
            when e.is_clicked is null and k.meaning is null and $is_blank_unclicked
                then 'impression'
            when k.meaning = 'impression' and e.is_clicked then 'view'
            when k.meaning is not null then k.meaning
            when e.is_negative is not null then 'purchase'
            else $usual_kind::text
        end as meaning
    from timed_events as e
    left join spelled_kinds as k on e.written_kind = k.written_kind
)

select
    file_order,
    user_id,
    item_id,
    moment,
    position,
    is_ad,
    try_cast(meaning as event_kind) as kind,
    coalesce(list_contains($targets::text[], meaning), true) as is_target,
    if(meaning in ('view', 'cart') and order_id in ('0', '0.0', '-1'), null, order_id) as order_id,
    if($keep_duplicates or (moment is null and position is null), file_order, null) as repeat_key,
    (case
        when not is_wanted then 'filter'
        when not is_complete then 'incomplete'
        when meaning = 'impression' then 'unclicked'
        when meaning = 'ignore' or list_contains($dropped::text[], meaning) then 'kind'
    end)::drop_reason as dropped_as
from meant
