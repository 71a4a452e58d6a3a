-- One row per key that any record of a JSON file has.
select distinct unnest(json_keys(json)) as record_key
from read_json_objects($path, format = $layout, hive_partitioning = false)
order by record_key
