apiVersion: v2
name: spark-crds
description: The output of `moorage crds spark`
version: 0.1.0
