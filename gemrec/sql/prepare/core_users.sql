-- One row per n-th user of the k-core, by first appearance.
select user_key
from core
group by user_key
qualify (row_number() over (order by min(file_order)) - 1) % $stride = 0
