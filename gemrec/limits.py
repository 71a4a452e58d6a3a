"""Limits of the second stage, which its settings, readers, checks and requests all share."""

MAX_CANDIDATES = 1000
MAX_LENGTH = 20  # of the lists that a generator is trained to make
MAX_POSITION = 100  # of a logged page, and of a screen that a request asks for
MAX_FEATURES = 200  # columns of a log that a ranker reads
MAX_AMOUNT = 1e15  # of a bid or α, so that their product stays finite
MAX_SCORE = 1e300  # of an upstream score, so that differences stay finite
KEPT_HISTORY = 500  # past items kept with a logged request
