apiVersion: v2
name: proxy
version: 2.0.0
