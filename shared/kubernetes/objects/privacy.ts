/** Keeps both ends of a long message: it names its subject first and its cause last. */
export function clip(message: string, limit: number): string {
  if (message.length <= limit) return message;
  const head = Math.floor(limit / 3);
  return `${startOf(message, head)} ... ${endOf(message, limit - head - 5)}`;
}

// With the u flag, these match only the half of a surrogate pair that the cut has left.
export const startOf = (text: string, length: number) => text.slice(0, length).replace(/\p{Surrogate}$/u, "");
const endOf = (text: string, length: number) => text.slice(-length).replace(/^\p{Surrogate}/u, "");

const HIDDEN = "[redacted]";

/** Programs that a node's driver or toolkit puts into a container. They are no secret, and a verdict depends on them. */
export const NODE_PROGRAM =
  /(?:\/(?:host|usr\/local\/nvidia|run\/nvidia|opt\/(?:amazon|aws|rocm|habanalabs))\/[\w./-]*|(?:[\w./-]*\/)?(?:nvidia-[\w-]+|dcgmi|(?:rocm|amd|hl|xpu|npu)-smi|neuron-\w+))(?=\\*["`])/;

const SECRETS: [RegExp, string][] = [
  [/(:\/\/)[^\s/@"]{1,512}@/g, `$1${HIDDEN}@`],
  // A query string is where signed URLs keep their signatures.
  [/(https?:\/\/[^\s?"]{1,1024})\?(?:[^\s"]*[^\s":,])?/g, `$1?${HIDDEN}`],
  [/\b(Bearer|Basic) [\w.~+/=-]{16,}/g, `$1 ${HIDDEN}`],
  [/\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*/g, HIDDEN],
  [/\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g, HIDDEN],
  [
    /(password|passwd|pass|token|secret|secret_?(?:access_?)?key|account_?key|api_?key|sig)=[^\s,;"]+/gi,
    `$1=${HIDDEN}`,
  ],
  // A program's log also has the tokens of hubs, the settings that it prints, and the command of a child that failed.
  [/\b(?:hf_|gh[pousr]_|github_pat_|glpat-|xox[abps]-|sk-)[\w-]{20,}/g, HIDDEN],
  [/((?:password|token|secret|(?:secret|access|api)[_-]?key)["']: ?["'])[^"'\s]+/gi, `$1${HIDDEN}`],
  [/(--[\w-]{0,30}(?:password|token|secret|api[_-]?key)(?: |', '))[^\s'-][^\s']*/gi, `$1${HIDDEN}`],
  // The runtime and the kubelet quote a container's command, a hook's output and rejected values.
  [
    new RegExp(String.raw`\b(exec: \\*")(?!${NODE_PROGRAM.source})[^\n]*?(\\*": )(?:stat [^\n]*?: )?`, "g"),
    `$1${HIDDEN}$2`,
  ],
  [/\b(executable file |the path )`[^`]*`/g, `$1\`${HIDDEN}\``],
  [/\b(lifecycle hook) \([\s\S]*/g, `$1 failed: ${HIDDEN}`],
  [/\b(Invalid value: )"(?:[^"\\]|\\.)*"/g, `$1"${HIDDEN}"`],
  // A rejected pod template is printed whole, environment and all.
  [/\b(Invalid value: )(?:[\w.*&/[\]-]{0,200}[{([])(?:[\s\S]*(?=: field is immutable)|[\s\S]*)/g, `$1${HIDDEN}`],
  [/\b(Mounting arguments: )[^\n]*/g, `$1${HIDDEN}`],
];

/** No kubelet or scheduler message is longer. The bound keeps the patterns quick on any input. */
const LONGEST_MESSAGE = 16_384;

/** Leaves the rest as it is, line breaks included, since some patterns end at one. */
export function hideSecrets(message: string): string {
  return SECRETS.reduce(
    (rest, [pattern, replacement]) => rest.replace(pattern, replacement),
    startOf(message, LONGEST_MESSAGE),
  );
}

/** A kubelet's, scheduler's or controller's message, made safe to publish outside the cluster. */
export function scrub(message: string, limit = 600): string {
  // Secrets are removed before the middle is cut out, or the cut could separate a secret from the words that mark it.
  const clean = hideSecrets(message);
  return clip(clean.replace(/[\s\p{Cc}]+/gu, " ").trim(), limit);
}

/**
 * The program that a runtime could not start, for use inside the cluster alone. A whole command line is often given as
 * the program by mistake, so this ends before its first argument or value.
 */
export function programIn(message: string): string | undefined {
  const quoted = /\b(?:exec: \\*"|executable file `)([^\s="`\\\p{C}]{1,200})(\\*["`])?/u;
  const [, program, end] = quoted.exec(startOf(message, LONGEST_MESSAGE)) ?? [];
  return program && hideSecrets(program) + (end ? "" : " …");
}

/** Puts the program back into a scrubbed message. Scrubbing it again takes the program out again. */
export function nameProgram(message: string, program: string | undefined): string {
  const hidden = /\b(exec: \\*"|executable file `)\[redacted\](?=\\*": |`)/;
  return program ? message.replace(hidden, (_, start) => start + program) : message;
}
