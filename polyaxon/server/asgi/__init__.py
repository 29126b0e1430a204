"""The ASGI application, and the layers that see a request before Django does."""
