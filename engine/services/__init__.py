"""The engine at work: the node's lifecycle, its models, and the chats with their running turns."""
