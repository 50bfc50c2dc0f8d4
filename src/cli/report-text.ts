import countBy from 'lodash/countBy.js'
import { describeObject } from '../cluster/types.js'
import type { ObjectResult } from '../engine/functions.js'
import { type MigrationReport, stepId } from '../engine/report.js'
import { count, printable } from '../errors-and-logs/wording.js'
import { EXIT, type ExitCode } from './invocation.js'
import { headroomBar, paragraph, table, verdict } from './tables.js'

const FILES_LISTED = 50

type Paragraphs = (string | false | undefined)[]

export function objectParagraphs(objects: ObjectResult[]): Paragraphs {
  const rows = objects.map(({ annotationBytes, headroomBytes, freedBytes = 0, outcome = '', ...object }) => [
    describeObject(object.kind, object),
    String(annotationBytes ?? ''),
    headroomBytes === undefined ? '' : headroomBar(headroomBytes + freedBytes),
    verdict(outcome),
  ])
  const remarks = objects.flatMap(({ error, note, ...object }) => {
    const remark = error ?? note
    return remark === undefined ? [] : [paragraph(`${describeObject(object.kind, object)}: ${remark}`)]
  })
  return [table(['OBJECT', 'BYTES', 'HEADROOM AFTER', 'OUTCOME'], rows), remarks.join('\n')]
}

export function tally(objects: ObjectResult[]): string {
  return Object.entries(countBy(objects, ({ outcome }) => outcome))
    .map(([outcome, amount]) => `${amount} ${outcome}`)
    .join(', ')
}

export function backupLine(file: string | undefined): string | undefined {
  return file && `Backup, for "specshift restore": ${printable(file)}`
}

export function migrationParagraphs(report: MigrationReport): Paragraphs {
  const { files, steps, diff } = report
  const listed = diff === undefined ? files.slice(0, FILES_LISTED) : []
  return [
    diff?.replace(/\n$/, ''),
    table(
      ['VERSION', 'STEP', 'STATUS'],
      steps.map(({ version, name, status }) => [String(version), name, verdict(status)]),
    ),
    steps
      .flatMap((step) => (step.reason === undefined ? [] : [paragraph(`${stepId(step)}: ${step.reason}`)]))
      .join('\n'),
    table(
      ['FILE', 'CHANGE'],
      listed.map(({ path, change }) => [path, change]),
    ),
    listed.length === FILES_LISTED &&
      files.length > FILES_LISTED &&
      `and ${count(files.length - FILES_LISTED, 'more file')}`,
    ...objectParagraphs(report.objects),
    backupLine(report.backup),
    paragraph(summaryOf(report)),
  ]
}

function summaryOf({ from, to, dryRun, files, steps }: MigrationReport): string {
  const open = steps.filter(({ status }) => status !== 'applied' && status !== 'previewed').length
  const owed = open > 0 ? ` ${count(open, 'step')} not done: see above.` : ''
  const versions = from === null || from === to ? `specVersion ${to}` : `specVersion ${from} → ${to}`
  if (dryRun) return `Dry run for ${versions}: ${count(files.length, 'file')} would change. Nothing was written.${owed}`
  if (files.length > 0) return `${versions}: ${count(files.length, 'file')} changed. Review and commit them.${owed}`
  return `${versions}: ${steps.length === 0 ? 'nothing to do' : 'no file changed'}.${owed}`
}

export function exitCodeFor({ steps }: MigrationReport, isStrict: boolean): ExitCode {
  if (steps.some(({ status, kind }) => status === 'failed' && kind !== 'cluster')) return EXIT.refused
  const troubles = ['failed', 'blocked', ...(isStrict ? ['deferred', 'incomplete'] : [])]
  return steps.some(({ status }) => troubles.includes(status)) ? EXIT.attention : EXIT.done
}
