releases:
  - name: preview
    chart: ./charts/proxy-1
    labels:
      app: proxy
    values:
      - base/proxy.yaml
      - replicas: 1
        host: preview.example.com
