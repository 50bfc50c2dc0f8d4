host: staging.example.com
accessLog: false
# Staging has no edge pool.
nodeSelector: null
