"""UGR: a pointer network that generates a whole screen from a request's mixed candidates."""
