"""One HTML page about a channel, made from ordinary queries."""
