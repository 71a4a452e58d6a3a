-- One row per request and position, out of the screens' JSON. Money is in millionths.
with parsed as (
    select
        request_id,
        model_version,
        from_json(exposures, '[{
            "item_id": "text", "business": "text", "p": "double", "predicted": "double",
            "propensity": "double",
            "sale": {
                "campaign_id": "text", "advertiser": "text", "day": "date", "budget": "bigint",
                "price": "bigint"
            }
        }]') as positions
    from screens
)

select
    request_id,
    model_version,
    generate_subscripts(positions, 1)::integer as position,
    unnest(positions, recursive := true) -- noqa: AL03
from parsed
