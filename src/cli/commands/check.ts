import { check, type CheckedObject } from '../../annotations/check.js'
import { readManifests } from '../../annotations/manifests.js'
import { ANNOTATION_LIMIT } from '../../annotations/measure.js'
import { SERVER_SIDE_REMEDIES } from '../../annotations/remedies.js'
import { describeObject } from '../../cluster/types.js'
import { Refusal } from '../../errors-and-logs/refusal.js'
import { count } from '../../errors-and-logs/wording.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'
import { headroomBar, paragraph, table, verdict } from '../tables.js'
import { printResult } from '../terminal.js'

const LARGEST_SHOWN = 10

export async function run(options: Invocation & { filename: string[]; namespace: string }): Promise<ExitCode> {
  const report = await check(readManifests(options.filename, process.stdin), options.namespace)
  const { objects, skipped } = report
  // In a pipeline, this is what a failed "helm template" looks like.
  if (objects.length + skipped.length === 0)
    throw new Refusal('The input is empty. Check the path, or the command that feeds the pipe.', 'bad-manifest')
  for (const { file, line } of skipped)
    options.logger.info(`${file}:${line}: skipped: it is no manifest, which has apiVersion, kind and metadata.`)

  const having = (diagnosis: CheckedObject['diagnosis']): number =>
    objects.filter((object) => object.diagnosis === diagnosis).length
  const [over, near] = [having('too-long'), having('near-limit')]
  if (near > 0) options.logger.warn(`${count(near, 'object')} near the limit of ${ANNOTATION_LIMIT} bytes.`)
  const shown = objects
    .toSorted((left, right) => left.headroomBytes - right.headroomBytes)
    .filter(({ diagnosis }, rank) => diagnosis !== 'fits' || rank < LARGEST_SHOWN)

  printResult(options.output, report, () => [
    table(
      ['OBJECT', 'BYTES', 'HEADROOM', 'RESULT'],
      shown.map((object) => [
        `${describeObject(object.kind, object)}\n  ${object.file}:${object.line}`,
        String(object.annotationBytes),
        headroomBar(object.headroomBytes),
        verdict(object.diagnosis),
      ]),
    ),
    shown
      .flatMap(({ note, diagnosis, ...object }) =>
        note && diagnosis !== 'fits' ? [paragraph(`${describeObject(object.kind, object)}: ${note}`)] : [],
      )
      .join('\n'),
    over + near > 0 &&
      [
        paragraph(
          'Client-side apply copies the whole manifest into an annotation, so no sweep helps. Apply server-side:',
        ),
        ...Object.entries(SERVER_SIDE_REMEDIES).map(([tool, remedy]) => paragraph(`${tool}: ${remedy}`, 2)),
      ].join('\n'),
    paragraph(
      `Checked ${count(objects.length, 'object')}: ${over} over the limit of ${ANNOTATION_LIMIT} bytes, ${near} near it.`,
    ),
  ])
  return over > 0 ? EXIT.attention : EXIT.done
}
