kind: AplTeamSettingSet
metadata:
  name: shop
spec:
  alerts:
    slack:
      url: https://hooks.example.com/example-webhook
