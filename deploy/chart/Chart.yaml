apiVersion: v2
name: trimtab
description: An admission webhook for manifests that are accepted and then never work
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
