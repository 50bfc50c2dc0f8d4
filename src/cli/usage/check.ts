import { command } from '../command.js'
import { namespaceName } from '../flag-parsers.js'
import { parsed, texts } from '../flag-types.js'
import { output } from './shared-flags.js'

export default command({
  usage: 'check',
  summary: 'Predict the annotation bytes that client-side apply would write, with no cluster',
  flags: {
    filename: texts('-f, --filename <path...>', 'files or folders, or - for standard input').required(),
    namespace: parsed('-n, --namespace <name>', 'for objects that name none', namespaceName).withDefault('default'),
    output,
  },
  examples: ['check -f ./crds', 'check -f - < rendered.yaml'],
  load: () => import('../commands/check.js'),
})
