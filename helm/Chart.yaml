apiVersion: v2
name: polyaxon
description: Runs and tracks distributed machine-learning experiments
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
