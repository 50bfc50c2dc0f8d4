import type { Finding } from './diagnose.js'
import { ARGO_CD_MANAGERS } from './ownership.js'

export const SERVER_SIDE_REMEDIES = {
  kubectl: 'apply with "kubectl apply --server-side"',
  'Argo CD':
    "add the sync option ServerSideApply=true, on the Application or in the object's argocd.argoproj.io/sync-options",
  Terraform: 'set server_side_apply = true on the kubectl_manifest resource (validate_schema is unrelated)',
}

const OTHER_TOOLS = new Map([
  ['kapp.k14s.io/original', 'kapp'],
  ['objectset.rio.cattle.io/applied', 'Rancher'],
  ['banzaicloud.com/last-applied', 'a Banzai Cloud operator'],
  ['kopf.zalando.org/last-handled-configuration', 'a kopf operator'],
])

export function remedyFor({ diagnosis, writer }: Finding, largestKey: string): string {
  switch (diagnosis) {
    case 'leftover':
      return 'Its writer no longer uses the annotation. Run "specshift sweep" to remove it for good.'
    case 'argocd-migration':
      return (
        'An old kubectl entry makes Argo CD from about 3.1 to 3.3.1 apply client-side first, and a plain sweep does not help. ' +
        'Upgrade to 3.3.2, or set the sync option ClientSideApplyMigration=false, or run "specshift sweep --hand-over-to argocd-controller".'
      )
    case 'other-key':
      return `${largestKey} is the state of ${OTHER_TOOLS.get(largestKey) ?? 'another tool'}, and is never stripped. Make the object smaller, or change how that tool stores it.`
    case 'client-side':
      return `The annotation will come back until its writer switches to server-side apply. ${switchFor(writer)}`
  }
}

function switchFor(writer: string): string {
  if (ARGO_CD_MANAGERS.includes(writer)) {
    return `In Argo CD, ${SERVER_SIDE_REMEDIES['Argo CD']}. "specshift sweep --enable-argocd-ssa" does that and strips.`
  }
  if (writer === 'HashiCorp') return `In Terraform, ${SERVER_SIDE_REMEDIES.Terraform}, then run "specshift sweep".`
  if (/^kubectl|^before-first-apply$|^unknown$/.test(writer)) {
    return `Run "specshift sweep --hand-over-to kubectl", and from then on ${SERVER_SIDE_REMEDIES.kubectl}.`
  }
  return `Switch ${writer} over (for kubectl, ${SERVER_SIDE_REMEDIES.kubectl}), then run "specshift sweep".`
}
