import groupBy from 'lodash/groupBy.js'
import { DEFAULT_THRESHOLD, LAST_APPLIED } from '../../annotations/measure.js'
import { scan, type ScannedObject } from '../../annotations/scan.js'
import { ClusterSession } from '../../runner/cluster-session.js'
import type { ClusterOptions } from '../../runner/options.js'
import { describeObject } from '../../cluster/types.js'
import { modeFor } from '../../engine/guard.js'
import { count } from '../../errors-and-logs/wording.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'
import { scopeFor } from '../../annotations/scope.js'
import type { ScopeSettings } from '../../annotations/settings.js'
import { headroomBar, paragraph, table, verdict } from '../tables.js'
import { printResult } from '../terminal.js'

export async function run(
  options: Invocation & ClusterOptions & ScopeSettings & { exitCode?: boolean },
): Promise<ExitCode> {
  const { threshold = DEFAULT_THRESHOLD, logger, signal } = options
  const session = new ClusterSession(options, modeFor({}, process.env))
  const report = await session.during(async () => {
    // A cluster that does not answer is an error, not a list of kinds that could not be seen.
    await session.clusterIds()
    const client = await session.client()
    const { scope, unseen } = await scopeFor(client, options)
    const found = await scan(client, { scope, threshold, logger, signal })
    return { ...found, problems: [...unseen, ...found.problems] }
  })

  const { scanned, objects, problems } = report
  for (const problem of problems) logger.warn(problem)
  printResult(options.output, report, () => [
    table(
      ['OBJECT', 'BYTES', 'HEADROOM', 'DIAGNOSIS'],
      objects.map((object) => [
        describe(object),
        String(object.annotationBytes),
        headroomBar(object.headroomBytes),
        verdict(object.diagnosis),
      ]),
    ),
    ...Object.values(groupBy(objects, ({ remedy }) => remedy)).map((group) => {
      const writers = [...new Set(group.map(({ writer }) => writer))].join(', ')
      return `${paragraph(`${group[0]?.diagnosis ?? ''}, ${count(group.length, 'object')} written by ${writers}:`)}\n${paragraph(group[0]?.remedy ?? '', 2)}`
    }),
    paragraph(
      `${objects.length} of ${count(scanned, 'object')} over ${threshold} bytes of annotations.` +
        (problems.length > 0 ? ' Some could not be seen: see the warnings.' : '') +
        (objects.length === 0
          ? ' If an apply fails with "Too long", its manifest may be too large: try "specshift check -f".'
          : ''),
    ),
  ])
  const sawNothing = scanned === 0 && problems.length > 0
  return sawNothing || (options.exitCode && objects.length + problems.length > 0) ? EXIT.attention : EXIT.done
}

function describe({ application, largestKey, writer, ...object }: ScannedObject): string {
  return [
    describeObject(object.kind, object),
    `  key: ${largestKey === LAST_APPLIED ? 'last-applied-configuration' : largestKey}`,
    `  by: ${writer}`,
    ...(application
      ? [
          `  Application: ${application.namespace}/${application.name}, ServerSideApply=${String(application.serverSideApply)}`,
        ]
      : []),
  ].join('\n')
}
