-- A uniform number in [0, 1) that depends only on the seed, the draw's name and the row's key,
-- so it is the same on any number of threads. 53 bits of the digest fit a double exactly.
create macro draw(seed, draw_name, row_key) as (
    (md5_number_lower(concat(seed, ':', draw_name, ':', row_key)) >> 11)::double / 9007199254740992
);

-- A standard normal number from two draws (Box-Muller).
create macro normal_draw(seed, draw_name, row_key) as (
    sqrt(-2 * ln(1 - draw(seed, draw_name || '-radius', row_key)))
    * cos(2 * pi() * draw(seed, draw_name || '-angle', row_key))
);
