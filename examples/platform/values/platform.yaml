specVersion: 1
namespace: platform
provider: acme # Decides the storage classes.
queue:
  replicas: 2
