kind: AplTeamSettingSet
metadata:
  name: shop
  labels:
    apl.io/teamId: shop
spec:
  alerts:
    receivers: [slack] # Not email: nobody reads it.
