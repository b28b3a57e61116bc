"""Questions that take many fits, built on the runners."""
