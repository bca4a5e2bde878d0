"""The two halves of a host's bridge: one serves its topics, the other fetches those it needs."""
