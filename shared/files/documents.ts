import { UserError } from "../runtime/errors.ts";
import { type Bytes, type OnProgress, readBytes } from "./bytes.ts";
import type { LogSections } from "./container-logs.ts";
import { InputError, nameOf } from "./input-error.ts";
import { JsonDocuments } from "./json-documents.ts";
import type { Document } from "./lists.ts";
import { decodeText } from "./text.ts";
import { YamlDocuments } from "./yaml-documents.ts";

export type { Document };

/** The file is empty, or has only logs. */
export class NoDocuments extends UserError {}

/**
 * Streams the documents of a JSON or YAML file, however it was saved, in batches that are never empty. Arrays and
 * Kubernetes Lists give their items. Damage is a UserError that names the line, after all before it has been yielded.
 *
 * @param source a path, or "-" for standard input.
 * @param options `onProgress` counts bytes as stored. A pipe has no total.
 */
export async function* readDocuments(
  source: string,
  options?: { onProgress?: OnProgress },
): AsyncGenerator<Document[]> {
  yield* parseDocuments(readBytes(source, options?.onProgress), source);
}

/** As readDocuments, for bytes from anywhere. With `logs`, the documents may have container logs between them. */
export async function* parseDocuments(bytes: Bytes, source: string, logs?: LogSections): AsyncGenerator<Document[]> {
  const out: Document[] = [];
  const yaml = new YamlDocuments(out);
  let format: JsonDocuments | YamlDocuments | undefined;
  let line = 1;
  function write(text: string): void {
    if (!format && text.trim()) format = /^\s*[{[]/.test(text) ? new JsonDocuments(out) : yaml;
    // White space before the first word counts only in YAML.
    if (text) (format ?? yaml).write(text, line);
  }
  try {
    for await (const chunk of decodeText(bytes, () => logs?.isInLog ?? false)) {
      for (let at = 0, end = 0; at < chunk.length; at = end) {
        end = chunk.indexOf("\n", at) + 1 || chunk.length;
        const text = chunk.slice(at, end);
        const wasInLog = logs?.isInLog;
        write(logs ? logs.filter(text) : text);
        if (logs?.isInLog && !wasInLog) {
          // A pod comes before its log. The YAML parser holds the last document until it sees the next one.
          if (format === yaml) write("---\n");
          if (out.length > 0) yield out.splice(0);
        }
        if (text.endsWith("\n")) line++;
      }
      if (out.length > 0) yield out.splice(0);
    }
    write(logs?.end() ?? "");
    if (!format) throw new NoDocuments(`${nameOf(source)} is empty`, "Check that the command that wrote it succeeded.");
    format.end(line);
  } catch (error) {
    if (out.length > 0) yield out;
    throw error instanceof InputError ? error.in(source, line) : error;
  }
  if (out.length > 0) yield out;
}
