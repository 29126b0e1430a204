"""One module a framework, each turning a Workload into a Plan. A spawner knows no backend."""
