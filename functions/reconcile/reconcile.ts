import { decide } from "../../shared/decision/decide.ts";
import type { Message } from "../../shared/decision/inputs.ts";
import { apply } from "./apply.ts";
import type { Context } from "./context.ts";
import { takeOverPrinted } from "./other-processes.ts";
import { read } from "./read.ts";
import { readMore } from "./read-more.ts";

/** One check of one job. */
export async function reconcile(message: Message, context: Context): Promise<void> {
  const found = await read(message, context);
  if (!found) return;
  let inputs = takeOverPrinted(found, context);
  let decision = decide(inputs);
  while ("needs" in decision) {
    inputs = { ...inputs, answers: await readMore(decision.needs, inputs, context) };
    decision = decide(inputs);
  }
  await apply(decision, inputs, context);
}
