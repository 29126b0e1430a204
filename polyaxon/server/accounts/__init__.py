"""Users, and what proves who they are: passwords, tokens, one-time links and cookies."""
