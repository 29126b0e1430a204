"""Where the server keeps code, logs and outputs: in a folder, or in a bucket."""
