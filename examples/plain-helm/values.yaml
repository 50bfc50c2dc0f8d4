image: example/storefront
# Pinned until the cache bug is fixed.
imageTag: "1.20"

ingress:
  host: shop.example.com
  enabled: yes

legacyMetrics: false
configMode: 0644
