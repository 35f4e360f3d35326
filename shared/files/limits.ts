// Whatever is within these limits is read in the memory that the chart gives a pod.
export const MIB = 1024 * 1024;

/**
 * Characters and tokens (keys, values and punctuation) in one document. Each item of a List counts alone, so a dump
 * may be of any size. The API server takes no object over 3 MiB. A token of YAML takes far more memory to parse.
 */
export const JSON_LIMITS = { length: 64 * MIB, tokens: 4_000_000 };
export const YAML_LIMITS = { length: 8 * MIB, tokens: 1_000_000 };

/** Elements of all the arrays in one object. Validation takes memory for each element that is wrong. */
export const MAX_ELEMENTS = 200_000;

/** A policy must fit in a ConfigMap. */
export const MAX_SETTINGS_LENGTH = MIB;
export const MAX_MISTAKES = 50;

/** Characters kept of the end of one container's log, and of all the logs in a dump. */
export const MAX_LOG_TAIL = MIB;
export const MAX_LOGS_LENGTH = 128 * MIB;

/** Characters of white space in a row. */
export const MAX_BLANK_LENGTH = MIB;

/** Levels of objects and arrays. Kubernetes objects have a few dozen at most. */
export const MAX_NESTING = 500;

/** Anchors and aliases in one YAML document, and the values that it may hold once they are expanded. */
export const MAX_YAML_ALIASES = 10_000;
export const MAX_YAML_VALUES = 1_000_000;
