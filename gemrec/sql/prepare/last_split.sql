-- One row per step. A user's last is the test step and the one before it validation,
-- as long as a step is left for training.
select
    *,
    case
        when position = 0 or position < length - 2 then 'train'
        when position = length - 2 then 'validation'
        else 'test'
    end as split
from steps
