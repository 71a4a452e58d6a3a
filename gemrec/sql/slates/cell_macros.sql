-- A cell as a number, or null if it is not a finite one.
create macro finite(cell) as (
    if(isfinite(try_cast(cell as double)), try_cast(cell as double), null)
);

-- 1 or 0 for the ways in which exports write true and false, and otherwise null.
create macro truth(cell) as (
    case
        when lower(cell) in ('true', 'yes') then 1
        when lower(cell) in ('false', 'no') then 0
    end
);

-- A cell as a list of ids: JSON, as Python or NumPy print one, or plain with commas. In JSON a
-- step may be a request's {"ad": id} or {"item_id": id}.
create macro id_list(cell) as (
    case
        when not starts_with(cell, '[')
            then list_transform(string_split(cell, ','), lambda id: trim(id))
        when json_valid(cell)
            then list_transform(
                json_extract(cell, '$[*]')::json[],
                lambda step: coalesce((step ->> '$.ad'), (step ->> '$.item_id'), (step ->> '$'))
            )
        when regexp_full_match(cell, '\[[\d\s]+\]') then regexp_extract_all(cell, '\d+')
        else try_cast(regexp_replace(cell, '''\s+''', ''',''', 'g') as text[])
    end
);
