apiVersion: v2
name: specshift
description: Runs specshift's cluster steps on each upgrade, as a hook Job or as an operator
type: application
version: 0.1.0
appVersion: 0.1.0
