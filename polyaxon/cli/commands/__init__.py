"""The commands, one module a topic. `main.COMMANDS` lists them, and imports only the one that runs."""
