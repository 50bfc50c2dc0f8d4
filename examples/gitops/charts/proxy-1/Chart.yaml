apiVersion: v2
name: proxy
version: 1.0.0
