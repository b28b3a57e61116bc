"""pyhf's JSON workspaces, patches and patchsets."""
