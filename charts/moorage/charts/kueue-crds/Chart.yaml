apiVersion: v2
name: kueue-crds
description: The output of `moorage crds kueue`
version: 0.1.0
