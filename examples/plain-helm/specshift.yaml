specVersion: 1
