apiVersion: v2
name: spanline
description: Cloud Spanner change streams to files, Kafka, Pub/Sub and BigQuery
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
