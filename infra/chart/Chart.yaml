apiVersion: v2
name: unstick
description: Finds batch and ML jobs that are stuck, names the cause, frees their GPUs, and runs them again where it can.
type: application
version: 0.1.0
appVersion: 0.1.0
