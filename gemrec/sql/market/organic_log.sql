-- One row per step, with no market: every step is organic.
select
    user_id,
    position,
    timestamp,
    item_id,
    false as is_ad,
    item_id as intent_id,
    split
from interactions
