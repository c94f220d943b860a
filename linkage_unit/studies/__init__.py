"""What each study is served of a published run."""
