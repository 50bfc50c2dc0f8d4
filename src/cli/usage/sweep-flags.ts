import { commaList, managerName, namespaceName, size } from '../flag-parsers.js'
import { parsed, text, toggle } from '../flag-types.js'

export const scope = {
  threshold: parsed('--threshold <size>', 'only objects over this size (default: 100KiB)', size),
  kinds: parsed('--kinds <list>', 'kinds as kubectl names them (default: crds,configmaps)', commaList).with((option) =>
    option.conflicts('allKinds'),
  ),
  allKinds: toggle('--all-kinds', 'every kind that the cluster serves, custom resources and Secrets included'),
  namespace: parsed('-n, --namespace <name>', 'only this namespace', namespaceName),
  selector: text('-l, --selector <labels>', 'only objects with these labels'),
  excludeNamespace: parsed('--exclude-namespace <list>', 'leave these namespaces out', commaList),
}

export const cure = {
  handOverTo: parsed(
    '--hand-over-to <manager>',
    "give the client-side applier's fields to this field manager",
    managerName,
  ),
  enableArgocdSsa: toggle(
    '--enable-argocd-ssa',
    'add ServerSideApply=true to the Applications that own affected objects',
  ),
}
