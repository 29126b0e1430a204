isPreset: true
termination:
  timeout: 600
runPatch:
  container:
    resources:
      requests: {cpu: 100m, memory: 64Mi}
