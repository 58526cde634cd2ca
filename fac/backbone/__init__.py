"""Decoding, embedding and adapting. `catalogue` and `images` import no torch."""
