"""One short module for each process: topics in, a `core` call, topics out."""
