"""A token names one position of one screen, and is signed. All else about it is in the log."""

import hmac
import secrets


def new_request_id(now: float) -> str:
    """In time order, so that the log's index grows at one end."""
    return first_request_id(now) + secrets.token_hex(8)


def first_request_id(moment: float) -> str:
    """It sorts after every earlier request's id, and before every later one's."""
    return f"{max(int(moment * 1000), 0):012x}"


def sign(secret: bytes, request_id: str, position: int | str) -> str:
    place = f"{request_id}.{position}"
    return f"{place}.{hmac.digest(secret, place.encode(), 'sha256')[:16].hex()}"


def verify(secret: bytes, token: str) -> tuple[str, int] | None:
    """The request and position of a token that is exactly as it was signed."""
    request_id, _, position = token.rpartition(".")[0].partition(".")
    if not hmac.compare_digest(token.encode(), sign(secret, request_id, position).encode()):
        return None
    return request_id, int(position)
