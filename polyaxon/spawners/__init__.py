"""The spawners, which give each replica of a Workload its command and variables. They know no backend."""
