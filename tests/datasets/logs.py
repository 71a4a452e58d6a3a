"""Small logs, written as rows."""

NOON = 1_704_110_400  # 2024-01-01
DAY = 86_400


def csv(rows, header="user,item,time"):
    return {"events.csv": "\n".join([header, *(",".join(map(str, row)) for row in rows)])}


def column(events, name):
    return [event.get(name) for event in events]
