# yaml-language-server: $schema=./values-changes.schema.json
# A released version never changes. Add the next one with "specshift new".
changes:
  - version: 69
    deletions:
      - teamConfig.{team}.services[].auth
      - teamConfig.{team}.services[].domain
      - teamConfig.{team}.services[].forwardPath
      - teamConfig.{team}.services[].hasCert
      - teamConfig.{team}.services[].ownHost
  - version: 70
    deletions:
      - teamConfig.{team}.password
  - version: 71
    customFunctions:
      - preservePvcStorageClassInRawValues
  - version: 72
    customFunctions:
      - stripOversizedLastAppliedConfiguration
