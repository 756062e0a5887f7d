"""A session as the sandbox of an agent framework. Each module needs the extra of its name."""
