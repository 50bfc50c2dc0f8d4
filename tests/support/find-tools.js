import { tsImport } from 'tsx/esm/api'

// Once, before any suite: whether a suite can run must be known when it is declared.
export default async function findTools() {
  const { findControlPlane, findHelm } = await tsImport('./tools.ts', import.meta.url)
  const tools = { controlPlane: await findControlPlane(), helm: await findHelm() }
  for (const { reason } of Object.values(tools)) if (reason) console.warn(`\nSome suites cannot run: ${reason}`)
  process.env.SPECSHIFT_TEST_TOOLS = JSON.stringify(tools)
}
