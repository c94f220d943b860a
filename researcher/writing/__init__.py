"""Turn a fetched study into the files that a researcher works with."""
