"""What a study is, and the terms under which it gets payload."""
