apiVersion: v2
name: flyball
description: An adaptive rate limiter's controllers, with etcd built in
version: 0.1.0
kubeVersion: ">=1.30.0-0"
