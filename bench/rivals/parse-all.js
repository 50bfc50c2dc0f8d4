// The least that any migration of a whole repo could do: read and parse every file.
import { loadAll } from 'js-yaml'
import { readdirSync, readFileSync } from 'node:fs'

function parseAll(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = `${folder}/${entry.name}`
    if (entry.isDirectory()) parseAll(path)
    else if (path.endsWith('.yaml')) loadAll(readFileSync(path, 'utf8'))
  }
}

parseAll(process.argv[2])
