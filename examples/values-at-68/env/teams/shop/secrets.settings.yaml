kind: AplTeamSettingSet
metadata:
  name: shop
spec:
  password: example-team-password
  alerts:
    slack:
      url: https://hooks.example.com/example-webhook
