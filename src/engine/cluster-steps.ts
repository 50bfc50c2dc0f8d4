import countBy from 'lodash/countBy.js'
import { describeObject } from '../cluster/types.js'
import { messageOf } from '../errors-and-logs/refusal.js'
import { count } from '../errors-and-logs/wording.js'
import type { ClusterContext, ClusterFunction, ClusterResult, ObjectResult } from './functions.js'
import type { Ledger } from './ledger.js'
import type { Step } from './plan.js'
import { stepId, type StepReport } from './report.js'

const FAILURES_IN_LEDGER = 20
const FAILURE_LENGTH = 400

export function notRun(
  { version, name }: Step<ClusterFunction>,
  status: 'deferred' | 'blocked',
  reason: string,
): StepReport {
  return { version, name, kind: 'cluster', status, reason }
}

/** Runs and records each step. An incomplete one stays owed and holds nothing up; one that throws stops the rest. */
export async function runClusterSteps(
  owed: Step<ClusterFunction>[],
  context: ClusterContext,
  ledger: Ledger,
  toolVersion: string,
): Promise<{ steps: StepReport[]; objects: ObjectResult[] }> {
  const steps: StepReport[] = []
  let objects: ObjectResult[] = []
  for (const step of owed) {
    const failed = steps.find(({ status }) => status === 'failed')
    if (failed) steps.push(notRun(step, 'blocked', `Step ${stepId(failed)} failed.`))
    else if (context.signal.aborted) steps.push(notRun(step, 'deferred', 'The run was interrupted. Run again.'))
    else {
      const { report, results } = await runStep(step, context)
      if (!context.options.dryRun) await record(ledger, report, results, toolVersion)
      steps.push(report)
      objects = objects.concat(results)
    }
  }
  return { steps, objects }
}

async function runStep(
  step: Step<ClusterFunction>,
  context: ClusterContext,
): Promise<{ report: StepReport; results: ObjectResult[] }> {
  const identity = { version: step.version, name: step.name, kind: 'cluster' } as const
  try {
    const { objects = [], problems = [] } = ((await step.function.run(context)) as ClusterResult | undefined) ?? {}
    const counts = countBy(objects, ({ outcome }) => outcome ?? 'seen')
    const shortfalls = [
      ...(counts.failed ? [`${count(counts.failed, 'object')} failed.`] : []),
      ...problems,
      // A function that stops early on the signal looks just like one that has finished.
      ...(context.signal.aborted && problems.length === 0 ? ['The run was interrupted.'] : []),
    ]
    const report: StepReport =
      shortfalls.length > 0
        ? {
            ...identity,
            status: 'incomplete',
            reason: `${shortfalls.join(' ')} The step stays owed, and the next run tries again.`,
            counts,
            problems,
          }
        : { ...identity, status: context.options.dryRun ? 'previewed' : 'applied', counts }
    return { report, results: objects }
  } catch (error) {
    return {
      report: { ...identity, status: 'failed', reason: messageOf(error), problems: [messageOf(error)] },
      results: [],
    }
  }
}

async function record(ledger: Ledger, report: StepReport, objects: ObjectResult[], toolVersion: string): Promise<void> {
  const failedObjects = objects.filter(({ outcome }) => outcome === 'failed')
  const failures = [
    ...(report.problems ?? []),
    ...failedObjects.map((object) => `${describeObject(object.kind, object)}: ${object.error ?? 'failed'}`),
  ]
  try {
    await ledger.update(({ steps }) => {
      steps[stepId(report)] = {
        status: report.status,
        time: new Date().toISOString(),
        toolVersion,
        counts: report.counts ?? {},
        failures: failures.slice(0, FAILURES_IN_LEDGER).map((failure) => failure.slice(0, FAILURE_LENGTH)),
      }
    })
  } catch (error) {
    if (report.status === 'applied') report.status = 'incomplete'
    report.reason = `${report.reason ?? 'The work is done, but stays owed.'} The ledger cannot be written: ${messageOf(error)}`
  }
}
