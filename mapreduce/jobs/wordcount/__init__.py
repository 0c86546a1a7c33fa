"""`mr.wordcount` and `mr wordcount`."""
