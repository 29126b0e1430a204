"""The browser UI. Its views only read: every change goes through the REST API, with the session's cookie."""
