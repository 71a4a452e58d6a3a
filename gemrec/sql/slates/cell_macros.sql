-- A cell as a number, or null if it is not a finite one.
create macro finite(cell) as (
    if(isfinite(try_cast(cell as double)), try_cast(cell as double), null)
);

-- A cell as a list of ids: JSON, as Python or NumPy print one, or plain with commas.
create macro id_list(cell) as (
    case
        when not starts_with(cell, '[')
            then list_transform(string_split(cell, ','), lambda id: trim(id))
        when json_valid(cell) then cell::json ->> '$[*]'
        when regexp_full_match(cell, '\[[\d\s]+\]') then regexp_extract_all(cell, '\d+')
        else try_cast(regexp_replace(cell, '''\s+''', ''',''', 'g') as text[])
    end
);
