kind: AplTeamService
metadata:
  name: storefront
  labels:
    apl.io/teamId: shop
spec:
  ownHost: true
  domain: shop.example.com
  # The load balancer's health check depends on this port.
  port: 8080
