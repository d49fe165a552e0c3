# pyproject.toml holds the versions of what pip installs from the source folder.
ignored: [DL3013]
