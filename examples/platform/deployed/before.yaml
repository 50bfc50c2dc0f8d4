# The platform as it runs at version 1, with what its controllers have made. The tests put this in a cluster.
apiVersion: v1
kind: Namespace
metadata: { name: platform }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: platform, name: queue }
spec:
  replicas: 2
  serviceName: queue
  selector: { matchLabels: { app: queue } }
  template:
    metadata: { labels: { app: queue } }
    spec: { containers: [{ name: queue, image: 'example.com/queue:1' }] }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        storageClassName: acme-retired
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 1Gi } }
---
apiVersion: v1
kind: Pod
metadata:
  namespace: platform
  name: queue-0
  labels: { app: queue }
  ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: queue, controller: true }]
spec: { containers: [{ name: queue, image: 'example.com/queue:1' }] }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { namespace: platform, name: data-queue-0, labels: { app: queue } }
spec:
  storageClassName: acme-retired
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
  volumeName: volume-0
---
# The retired class gives no more volumes, so this one waits for ever.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { namespace: platform, name: data-queue-1, labels: { app: queue } }
spec:
  storageClassName: acme-retired
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: routes.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Route, plural: routes }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: &any { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
    - { name: v1, served: true, storage: false, schema: *any }
---
apiVersion: example.com/v1alpha1
kind: Route
metadata: { namespace: platform, name: shop }
spec: { host: shop.example.com }
---
apiVersion: example.com/v1alpha1
kind: Route
metadata: { namespace: platform, name: blog }
spec: { host: blog.example.com }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: platform, name: mesh }
spec:
  selector: { matchLabels: { app: mesh } }
  template:
    metadata: { labels: { app: mesh } }
    spec: { containers: [{ name: control, image: 'example.com/mesh:1.0' }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: platform, name: shop }
spec:
  selector: { matchLabels: { app: shop } }
  template:
    metadata: { labels: { app: shop } }
    spec: { containers: [{ name: shop, image: 'example.com/shop:7' }] }
---
# The mesh added the sidecar when the pod started.
apiVersion: v1
kind: Pod
metadata: { namespace: platform, name: shop-a, labels: { app: shop } }
spec:
  containers:
    - { name: shop, image: 'example.com/shop:7' }
    - { name: sidecar, image: 'example.com/mesh:1.0' }
