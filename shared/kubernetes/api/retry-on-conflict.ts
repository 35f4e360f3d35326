import { backOff, sleep } from "../../runtime/sleep.ts";
import { isNamespaceGoing, isStale } from "./cluster.ts";

const IMMEDIATE_RETRIES = 5;

/** Runs `readAndWrite` again when a conditional write finds that its object has changed, appeared or been deleted. */
export async function retryOnConflict<T>(readAndWrite: () => Promise<T>, retries = IMMEDIATE_RETRIES): Promise<T> {
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await readAndWrite();
    } catch (error) {
      if (!isStale(error) || isNamespaceGoing(error) || conflicts >= retries) throw error;
      // Many writers are competing for the object. A random wait lets one of them through.
      if (conflicts >= IMMEDIATE_RETRIES) await sleep(backOff(conflicts) / 100);
    }
  }
}
