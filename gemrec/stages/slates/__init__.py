"""The second stage: UGR ranks a whole screen from the candidates that GEM-Rec retrieves."""
