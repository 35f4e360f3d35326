import type { Declaration, StateTest } from "../../shared/kinds/declaration.ts";
import type { Owner } from "../../shared/kubernetes/objects/meta.ts";
import type { Definition } from "./definition.ts";

const ENDINGS = {
  succeeded: { usual: "Succeeded", words: /^(succe|complete|done|finished)/i },
  failed: { usual: "Failed", words: /^(fail|error|abort)/i },
};

/** A declaration to start from. Where the CRD gives no values, the most common ones are assumed. */
export function draftDeclaration(
  { apiVersion, kind }: Pick<Owner, "apiVersion" | "kind">,
  definition: Definition | undefined,
): Declaration {
  const status = definition?.schema?.properties?.status?.properties ?? {};
  const endingsIn = (name: string, words: RegExp) =>
    (status[name]?.enum ?? []).filter((value) => typeof value === "string").filter((value) => words.test(value));
  const texts = Object.keys(status).filter((name) => status[name]?.type === "string");
  const phase =
    texts.find((name) => endingsIn(name, ENDINGS.failed.words).length > 0) ??
    texts.find((name) => /(phase|state|status)$/i.test(name));

  function testFor({ usual, words }: typeof ENDINGS.failed): StateTest {
    if (phase === undefined && status.conditions) return { condition: usual };
    // unstick fails a job by writing the first value.
    const values = endingsIn(phase ?? "", words).sort((a, b) => Number(b === usual) - Number(a === usual));
    return { field: `status.${phase ?? "phase"}`, in: values.length > 0 ? values : [usual] };
  }

  const resource = definition?.plural ?? `${kind.toLowerCase()}s`;
  return { apiVersion, kind, resource, succeeded: testFor(ENDINGS.succeeded), failed: testFor(ENDINGS.failed) };
}
